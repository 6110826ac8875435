"""A slow, obvious simulator that the fast engine is checked against.

It builds every prompt from the text of a made-up conversation, and keeps cache entries with expiry times. From the
product it takes only data (provider rules, ratios, promotion triggers) and each block's token count. It finds
what the model needed again from that text too.
"""
