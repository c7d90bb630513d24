"""What is stored: files as read, data sets, concepts, results and the SQL views."""
