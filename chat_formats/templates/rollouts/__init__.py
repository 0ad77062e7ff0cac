"""Rows of token ids that only grow, for any template.

A row is prompts and replies in turn. A reply is never rendered again, so each later prompt is only a
*bridge*: what the template writes from the end of one reply to the start of the next.

1. `endings` finds where a template ends a turn, and `window` cuts a bridge out of a rendering there.
2. `conversation` says which messages that rendering needs.
3. `writing` gives the text of a reply that is not sampled, and `sampled` reads one that is.
4. `appending` makes `stretches` of those, which `tokens` encodes. `setup` has what all turns share.
5. `rollout` holds the stretches, and `labels` says what each of their tokens is.

`faults` tells where a template's own renderings would spoil a fine-tune.
"""
