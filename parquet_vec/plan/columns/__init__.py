"""Works out the result's columns, and where each file stores them."""
