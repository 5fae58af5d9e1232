"""The scatter matrix, held whole or as a Frequent Directions sketch."""
