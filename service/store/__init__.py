"""Tables in the database, files in storage, and migrations."""
