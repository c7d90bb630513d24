"""What is computed: instance-based learners as scikit-learn estimators."""
