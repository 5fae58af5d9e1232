"""What a summary can tell: importance, selection and principal axes."""
