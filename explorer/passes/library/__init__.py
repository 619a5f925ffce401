"""The passes that dialects share, each written once on op families."""
