"""The public data sets, and the posts that we wrote."""
