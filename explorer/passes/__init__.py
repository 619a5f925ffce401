"""The pass protocol, the rewriter and the passes that every dialect shares."""
