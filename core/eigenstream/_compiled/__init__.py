"""How loops are compiled and cached, and the vector operations that they use."""
