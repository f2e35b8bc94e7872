"""The arrays of the weak form: test functions, stencils and separable integrals."""
