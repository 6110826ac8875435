"""Headroom's compressor as a text transform. It needs `pip install headroom-ai`, which this project does not.

squeezy-sim replay CORPUS --layers tests/measure/headroom_filter.py:headroom
"""

import os

os.environ |= {"HEADROOM_OFFLINE": "1", "HEADROOM_CCR_BACKEND": "memory", "HEADROOM_TOIN_BACKEND": "none"}

from headroom import compress


def headroom(text, call):
    """Each result once, as it arrives, so that no cached history changes. Its neural model is left off."""
    use = {"type": "tool_use", "id": "1", "name": call.tool, "input": call.arguments}
    result = {"type": "tool_result", "tool_use_id": "1", "content": text, "is_error": call.failed}
    messages = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return compress(messages, protect_recent=0, kompress_model="disabled").messages[1]["content"][0]["content"]
