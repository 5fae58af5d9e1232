"""`eigenstream demo`: a made-up machine shop, an embedded broker, and the ordinary service between them."""
