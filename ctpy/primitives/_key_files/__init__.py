"""PKCS#8 and SubjectPublicKeyInfo, in PEM and DER.

A file's layout is public: where its markers and line breaks are, and the tags and lengths of its
elements. Python follows the layout, and holds the contents only as a `Protected`. It asks whether
what it expects is there, and never what is, so a damaged file shows no more than a sound one.
"""
