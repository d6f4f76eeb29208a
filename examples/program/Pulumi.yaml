name: my-platform
runtime: python
