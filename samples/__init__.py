"""Small profiles to try opgap on, and the code that makes them."""
