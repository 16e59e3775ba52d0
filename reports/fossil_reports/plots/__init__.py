"""A comparison as pictures. Only this package imports matplotlib."""
