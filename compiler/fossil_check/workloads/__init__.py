"""Finding inputs on which a shader's results are known."""
