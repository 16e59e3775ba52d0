"""From `rev=` to built artifacts."""
