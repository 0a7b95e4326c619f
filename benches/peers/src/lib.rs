//! aws-lc, ring and libjade behind the signature of `common.c`.
#![allow(clippy::missing_safety_doc)]

mod p256;

use aws_lc_sys as aws;
use libjade_sys as jade;
use ring::{aead, digest};
use std::{mem::MaybeUninit, ptr, slice};

macro_rules! peers {
    ($out:ident, $input:ident, $n:ident, $key:ident; $($name:ident => $body:expr;)*) => {$(
        #[no_mangle]
        #[allow(unused_variables)]
        pub unsafe extern "C" fn $name($out: *mut u8, $input: *mut u8, $n: usize, $key: *mut u8) {
            $body;
        }
    )*};
}

mod curve25519;
mod mldsa;

peers! {
    out, input, n, key;
    aws_lc_chacha20 => aws::CRYPTO_chacha_20(out, input, n, key, key.add(32), 0);
    aws_lc_chacha20poly1305 => aws_seal(aws::EVP_aead_chacha20_poly1305(), out, input, n, key);
    aws_lc_aes_gcm => aws_seal(aws::EVP_aead_aes_256_gcm(), out, input, n, key);
    aws_lc_hmac_sha256 => aws::HMAC(
        aws::EVP_sha256(), key.cast(), 32, input, n, out, ptr::null_mut());
    aws_lc_hkdf_sha256 => aws::HKDF(out, 32, aws::EVP_sha256(), key, 32, input, n, ptr::null(), 0);
    aws_lc_sha256 => aws::SHA256(input, n, out);
    aws_lc_sha512 => aws::SHA512(input, n, out);
    aws_lc_sha3_256 => aws::EVP_Digest(
        input.cast(), n, out, ptr::null_mut(), aws::EVP_sha3_256(), ptr::null_mut());
    aws_lc_x25519 => aws::X25519(out, key, input);
    aws_lc_mlkem_keygen => mlkem_keygen(out, &mut 1184, out.add(1184), &mut 2400, input);
    aws_lc_mlkem_encaps => mlkem_encaps(out.add(32), &mut 1088, out, &mut 32, input, key);
    aws_lc_mlkem_decaps => mlkem_decaps(out, &mut 32, input.add(2400), input);
    ring_chacha20poly1305 => ring_seal(&aead::CHACHA20_POLY1305, out, n, key);
    ring_aes_gcm => ring_seal(&aead::AES_256_GCM, out, n, key);
    ring_sha256 => ring_digest(&digest::SHA256, out, input, n);
    ring_sha512 => ring_digest(&digest::SHA512, out, input, n);
    libjade_chacha20 => jade::jade_stream_chacha_chacha20_ietf_amd64_avx2_xor(
        out, input, n as u64, key.add(32), key);
    libjade_poly1305 => jade::jade_onetimeauth_poly1305_amd64_avx2(out, input, n as u64, key);
    libjade_sha3_256 => jade::jade_hash_sha3_256_amd64_avx2(out, input, n as u64);
    libjade_x25519 => jade::jade_scalarmult_curve25519_amd64_mulx(out, key, input);
}

// aws-lc's own entry points, without the allocations of its EVP interface.
extern "C" {
    #[link_name = "aws_lc_0_48_0_ml_kem_768_keypair_deterministic"]
    fn mlkem_keygen(ek: *mut u8, _: &mut usize, dk: *mut u8, _: &mut usize, seed: *const u8) -> i32;
    #[link_name = "aws_lc_0_48_0_ml_kem_768_encapsulate_deterministic"]
    fn mlkem_encaps(
        c: *mut u8, _: &mut usize, k: *mut u8, _: &mut usize, ek: *const u8, m: *const u8,
    ) -> i32;
    #[link_name = "aws_lc_0_48_0_ml_kem_768_decapsulate"]
    fn mlkem_decaps(k: *mut u8, _: &mut usize, c: *const u8, dk: *const u8) -> i32;
}

#[no_mangle]
pub unsafe extern "C" fn set_up() {
    aws::CRYPTO_library_init();
}

unsafe fn aws_seal(kind: *const aws::EVP_AEAD, out: *mut u8, input: *mut u8, n: usize, key: *mut u8) {
    let mut context = MaybeUninit::uninit();
    let context = context.as_mut_ptr();
    aws::EVP_AEAD_CTX_init(context, kind, key, 32, 16, ptr::null_mut());
    aws::EVP_AEAD_CTX_seal(context, out, &mut 0, n + 16, key.add(32), 12, input, n, ptr::null(), 0);
    aws::EVP_AEAD_CTX_cleanup(context);
}

/// ring encrypts only in place, and is not charged for a copy: `out` starts as the input.
unsafe fn ring_seal(kind: &'static aead::Algorithm, out: *mut u8, n: usize, key: *mut u8) {
    let unbound = aead::UnboundKey::new(kind, slice::from_raw_parts(key, 32)).unwrap();
    let nonce = aead::Nonce::assume_unique_for_key(*key.add(32).cast());
    let data = slice::from_raw_parts_mut(out, n);
    let tag = aead::LessSafeKey::new(unbound)
        .seal_in_place_separate_tag(nonce, aead::Aad::empty(), data)
        .unwrap();
    ptr::copy(tag.as_ref().as_ptr(), out.add(n), 16);
}

unsafe fn ring_digest(kind: &'static digest::Algorithm, out: *mut u8, input: *mut u8, n: usize) {
    let hash = digest::digest(kind, slice::from_raw_parts(input, n));
    ptr::copy(hash.as_ref().as_ptr(), out, hash.as_ref().len());
}
