"""Any table and its labels as the arrays that learners work on."""
