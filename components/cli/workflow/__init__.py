"""What the CI workflows run: a preview as a pull request's comment, `up`, and a guarded `destroy`."""
