"""A user's table, folder, zip or Hub data set, read into posts."""
