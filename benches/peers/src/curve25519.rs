//! aws-lc's Ed25519, and its X25519 public keys. To verify, `key` is the key, then the signature.

use aws_lc_sys as aws;

peers! {
    out, input, n, key;
    aws_lc_x25519_public_key => aws::X25519_public_from_private(out, key);
    aws_lc_ed25519_keypair => aws::ED25519_keypair_from_seed(out, out.add(32), key);
    aws_lc_ed25519_sign => aws::ED25519_sign(out, input, n, key);
    aws_lc_ed25519_verify => *out = aws::ED25519_verify(input, n, key.add(32), key) as u8;
}
