"""What is kept between runs, and the identities under which it is kept."""
