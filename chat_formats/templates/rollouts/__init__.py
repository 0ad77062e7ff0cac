"""Builds the row of token ids of a `Rollout`, for any template. A row is only ever appended to.

A row is made of *stretches*, which are prompts and replies in turn. A reply is never rendered again, so each
prompt after the first is only a *bridge*: what the template writes from the end of one reply to the start of
the next.

1. `endings` finds how a template ends a turn, and `window` cuts a bridge out of a rendering at that place.
2. `conversation` keeps the earlier messages that such a rendering needs.
3. `writing` gives the text of a reply that the caller supplies, and `sampled` parses a sampled one.
4. `appending` turns messages into `stretches`, and `tokens` encodes them. `setup` has what all turns share.
5. `rollout` holds the stretches, and `labels` gives each token its kind and its message.

Apart from these, `faults` checks whether a template's own renderings are safe to fine-tune on.
"""
