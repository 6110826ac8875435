"""A shell line as pipelines of literal words, for lines that hold nothing else."""

import re

Words = list[str]
Pipeline = list[Words]

# A dollar sign that starts no expansion, as at the end of a pattern.
_DOLLAR = r"\$(?![\w{(\[@*#?$!-]|\\\n)"
_QUOTED = rf"""'[^']*+'|"(?:[^"\\$`]++|\\.|{_DOLLAR})*+\""""
_WORD = rf"""(?:[^ \t\n|&;<>()$`'"\\]++|{_QUOTED}|\\.|{_DOLLAR}(?!['"]))++"""
_IGNORED = r"[ \t]++|\\\n|#[^\n]*+|2>[ \t]*+(?:/dev/null|&1)(?![^ \t\n|&;])"
# The last choice takes all that is left, from the first character that is no part of a plain line.
_TOKEN = re.compile(rf"(?:{_IGNORED})*+(?:({_WORD})|(&&|\|\|?|;|\n|\Z)|(.+))", re.DOTALL)
_HERE_DOCUMENT = re.compile(rf"<<(?P<indented>-?)[ \t]*+(?P<marker>{_WORD})[ \t]*+\n")
_INDENT = re.compile(r"\n\t++")
_NO_COMMAND = re.compile(r"(?:\s++|#[^\n]*+)*+")
_QUOTING = re.compile(r"""'([^']*)'|"((?:[^"\\]++|\\.)*+)"|\\\n|\\(.)""", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')


def pipelines(line: str) -> list[Pipeline] | None:
    """None if the line expands, redirects, branches or does not parse. A here-document becomes a last word."""
    found: list[Pipeline] = []
    words: Words = []
    before = ";"
    for word, separator, rest in _TOKEN.findall(line):
        if word:
            words.append(_literal(word) if "'" in word or '"' in word or "\\" in word else word)
        elif rest:
            if not words or (body := _here_document(rest)) is None:
                return None
            words.append(body)
        elif words:
            if before == "|":
                found[-1].append(words)
            else:
                found.append([words])
            words, before = [], separator
        elif separator != "\n" and (separator or before in ("|", "||", "&&")):
            return None
    return found


def _literal(word: str) -> str:
    quote = word[0]
    if (quote == "'" or (quote == '"' and "\\" not in word)) and word.find(quote, 1) == len(word) - 1:
        return word[1:-1]
    return _QUOTING.sub(_unquoted, word)


def _unquoted(found: re.Match[str]) -> str:
    single, double, escaped = found.groups("")
    return single or escaped or (_ESCAPE_IN_QUOTES.sub(r"\1", double) if "\\" in double else double)


def _here_document(text: str) -> str | None:
    """Only one that ends the line."""
    if not (start := _HERE_DOCUMENT.match(text)):
        return None
    lines = f"\n{text[start.end() :]}\n"
    if start["indented"]:
        lines = _INDENT.sub("\n", lines)
    body, end, after = lines.partition(f"\n{_literal(start['marker'])}\n")
    return body[1:] + "\n" if end and _NO_COMMAND.fullmatch(after) else None
