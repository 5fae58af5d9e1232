"""`eigenstream demo`: a made-up fleet of mills, an embedded broker, and the ordinary service between them."""
