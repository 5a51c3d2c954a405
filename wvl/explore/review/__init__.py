"""A person's review of the labels that a model proposed."""
