//! `Int<N>` and `UInt<N>` against `i32`, for every width and every pair.

use narrowcast::*;

macro_rules! check {
    ($type:ty, $low:expr, $high:expr) => {{
        type T = $type;
        let (low, high): (i32, i32) = ($low, $high);
        let wrap = |x: i32| (x - low).rem_euclid(high - low + 1) + low;
        let fit = |x: i32| (low..=high).contains(&x).then_some(x);
        let all = |x: i32| (fit(x), wrap(x), x.clamp(low, high));
        let get = |(checked, wrapped, saturated): (Option<T>, T, T)| {
            (checked.map(i32::from), wrapped.into(), saturated.into())
        };

        assert_eq!((T::MIN.into(), T::MAX.into(), T::default().into()), (low, high, 0));
        assert_eq!(
            (i32::from(T::MASK), T::SIGNED, 1 << T::BITS),
            (high - low, low < 0, high - low + 1)
        );
        assert_eq!((T::LIMITS.min().into(), T::LIMITS.one().map(i32::from)), (low, fit(1)));
        for x in -600..600 {
            assert_eq!(
                get((T::try_from(x).ok(), T::wrapping_from_i32(x), T::saturating_from_i32(x))),
                all(x)
            );
            assert_eq!(x.to_string().parse::<T>().ok().map(i32::from), fit(x));
            assert_eq!(x.try_into().ok().and_then(T::new).map(i32::from), fit(x));
            assert_eq!(i32::from(T::wrapping_from_u32(x as u32)), wrap(x));
            assert_eq!(
                i32::from(T::wrapping_from_f64(f64::from(x) + 0.75_f64.copysign(x.into()))),
                wrap(x)
            );
        }
        for x in low..=high {
            let a = T::wrapping_from_i32(x);
            assert_eq!(
                (i32::from(a.to_bits()), a.to_string(), a.cast::<f32>()),
                (x & (high - low), x.to_string(), x as f32)
            );
            assert_eq!(get((a.checked_neg(), a.wrapping_neg(), a.saturating_neg())), all(-x));
            assert_eq!(i32::from(!a), wrap(!x));
            for shift in 0..12 {
                assert_eq!([a << shift, a >> shift].map(i32::from), [wrap(x << shift), x >> shift]);
            }
            for y in low..=high {
                let b = T::wrapping_from_i32(y);
                assert_eq!((a.cmp(&b), a == b), (x.cmp(&y), x == y));
                assert_eq!(
                    get((a.checked_add(b), a.wrapping_add(b), a.saturating_add(b))),
                    all(x + y)
                );
                assert_eq!(
                    get((a.checked_sub(b), a.wrapping_sub(b), a.saturating_sub(b))),
                    all(x - y)
                );
                assert_eq!(
                    get((a.checked_mul(b), a.wrapping_mul(b), a.saturating_mul(b))),
                    all(x * y)
                );
                assert_eq!([a & b, a | b, a ^ b].map(i32::from), [x & y, x | y, x ^ y]);
            }
        }
    }};
}

#[test]
fn every_width() {
    macro_rules! widths {
        ($($n:literal)*) => {$(
            check!(Int<$n>, -(1 << $n) / 2, (1 << $n) / 2 - 1);
            check!(UInt<$n>, 0, (1 << $n) - 1);
        )*};
    }
    widths!(1 2 3 4 5 6 7 8);
}

#[test]
fn wrapping_from_floats_of_any_size() {
    let values = [9.5, 4_294_967_299.0, 1e300, f64::INFINITY, f64::NAN];
    assert_eq!(values.map(|x| I4::wrapping_from_f64(x).get()), [-7, 3, 0, 0, 0]);
}
