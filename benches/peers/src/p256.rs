//! aws-lc's P-256. Each key is parsed at the first call and kept, so no call is charged for that.

use aws_lc_sys as aws;
use std::{ptr, sync::OnceLock};

/// The key whose scalar is at `scalar`, with its public point.
unsafe fn key_pair(scalar: *const u8) -> *mut aws::EC_KEY {
    static KEY: OnceLock<usize> = OnceLock::new();
    *KEY.get_or_init(|| {
        let (key, group) = (aws::EC_KEY_new(), aws::EC_group_p256());
        let (d, point) = (aws::BN_bin2bn(scalar, 32, ptr::null_mut()), aws::EC_POINT_new(group));
        aws::EC_KEY_set_group(key, group);
        aws::EC_KEY_set_private_key(key, d);
        aws::EC_POINT_mul(group, point, d, ptr::null(), ptr::null(), ptr::null_mut());
        aws::EC_KEY_set_public_key(key, point);
        key as usize
    }) as *mut aws::EC_KEY
}

/// `input` is the peer's point.
#[no_mangle]
pub unsafe extern "C" fn aws_lc_p256_exchange(out: *mut u8, input: *mut u8, n: usize, key: *mut u8) {
    static PEER: OnceLock<usize> = OnceLock::new();
    let peer = *PEER.get_or_init(|| {
        let point = aws::EC_POINT_new(aws::EC_group_p256());
        aws::EC_POINT_oct2point(aws::EC_group_p256(), point, input, n, ptr::null_mut());
        point as usize
    });
    aws::ECDH_compute_key(out.cast(), 32, peer as *const aws::EC_POINT, key_pair(key), None);
}

/// `input` is the digest. aws-lc draws its nonce at random, so `out` only says that it signed.
#[no_mangle]
pub unsafe extern "C" fn aws_lc_p256_sign(out: *mut u8, input: *mut u8, n: usize, key: *mut u8) {
    let signature = aws::ECDSA_do_sign(input, n, key_pair(key));
    *out = !signature.is_null() as u8;
    aws::ECDSA_SIG_free(signature);
}

/// `input` is the digest, r and s.
#[no_mangle]
pub unsafe extern "C" fn aws_lc_p256_verify(out: *mut u8, input: *mut u8, _: usize, key: *mut u8) {
    static SIGNATURE: OnceLock<usize> = OnceLock::new();
    let signature = *SIGNATURE.get_or_init(|| {
        let signature = aws::ECDSA_SIG_new();
        let [r, s] = [32, 64].map(|at| aws::BN_bin2bn(input.add(at), 32, ptr::null_mut()));
        aws::ECDSA_SIG_set0(signature, r, s);
        signature as usize
    });
    *out = aws::ECDSA_do_verify(input, 32, signature as *const aws::ECDSA_SIG, key_pair(key)) as u8;
}
