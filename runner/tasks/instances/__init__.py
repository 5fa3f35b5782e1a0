"""Any number of objects of one kind, in pictures of any size."""
