"""The public estimators, in scikit-learn's conventions. Only this package imports scikit-learn."""
