from formats import Writer, as_document, as_lines
from formats.conversation import iso


def rows(conversation):
    for request in conversation.requests:
        counts = {"prompt_tokens": request.prompt_tokens, "completion_tokens": request.output_tokens}
        usage = counts | {"prompt_tokens_details": {"cached_tokens": request.cached_tokens}}
        yield {
            "request_id": request.id, "call_type": "acompletion", "spend": 0.01, **counts,
            "startTime": iso(request.started), "model": conversation.model, "metadata": {"usage_object": usage},
            "cache_hit": "False", "messages": {}, "response": {}, "session_id": conversation.session,
            "request_tags": ["Tidying"],
        }  # fmt: skip


WRITERS = [
    Writer("litellm-spend", "litellm-spend.json", lambda talk: as_document(list(rows(talk))), "document", False),
    Writer("litellm-spend", "litellm-spend.jsonl", lambda talk: as_lines(rows(talk)), "lines", False),
]
