"""The schema, by subject. A test checks that the migrations produce exactly this."""
