//! aws-lc's ML-DSA-65, by its internal entry points, which take the randomness as an argument.
//! To sign, `key` is the private key and then `rnd`. To verify, the public key and the signature.

use std::ptr::null;

const PK: usize = 1952;
const SK: usize = 4032;
const SIGNATURE: usize = 3309;

peers! {
    out, input, n, key;
    aws_lc_mldsa_keygen => keygen(out, out.add(PK), input);
    aws_lc_mldsa_sign => sign(key, out, &mut 0, input, n, null(), 0, key.add(SK));
    aws_lc_mldsa_verify => *out = verify(key, key.add(PK), SIGNATURE, input, n, null(), 0) as u8;
}

extern "C" {
    #[link_name = "aws_lc_0_48_0_ml_dsa_65_keypair_internal"]
    fn keygen(pk: *mut u8, sk: *mut u8, seed: *const u8) -> i32;
    #[link_name = "aws_lc_0_48_0_ml_dsa_65_sign_internal"]
    fn sign(
        sk: *const u8, signature: *mut u8, _: &mut usize, message: *const u8, _: usize,
        prefix: *const u8, _: usize, rnd: *const u8,
    ) -> i32;
    #[link_name = "aws_lc_0_48_0_ml_dsa_65_verify_internal"]
    fn verify(
        pk: *const u8, signature: *const u8, _: usize, message: *const u8, _: usize,
        prefix: *const u8, _: usize,
    ) -> i32;
}
