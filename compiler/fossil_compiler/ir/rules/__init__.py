"""The algebraic rules, a file for each subject. `table` gathers them for the builder."""
