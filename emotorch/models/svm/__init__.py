"""The kernel SVM: its solver, its learnt metric, and its tuning."""
