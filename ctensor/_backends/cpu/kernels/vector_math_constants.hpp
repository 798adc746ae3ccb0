// The constants of vector_math.hpp, in each precision.
//
// A polynomial is listed from its constant term up. Each is a least-squares fit at Chebyshev nodes,
// weighted by its effect on the result, with the fewest terms that keep that effect under one ulp:
//
//   EXPM1     (expm1(r) - r) / r^2             in r,                      |r| <= log(2) / 2
//   LOG       (2 atanh(s) / s - 2) / s^2       in s^2,                    |s| <= 3 - sqrt(8)
//   SIN       (sin(r) / r - 1) / r^2           in r^2,                    |r| <= pi / 4
//   COS       (cos(r) - 1 + r^2 / 2) / r^4     in r^2,                    |r| <= pi / 4
//   ERF_NEAR  erf(x) / x - 1                   in x^2,                    |x| <= 1
//   ERF_FAR   log(erfc(x))                     in x - 1,                  1 <= x <= ERF_IS_ONE
//   EXP2      2^r                              in r,                      |r| <= 1 / 2
//   LOG_REST  (LOG - 2 / 3) / s^2              in s^2,                    |s| <= 3 - sqrt(8)
//
// TAIL_ABOVE / TAIL_BELOW is a like fit of normal_cdf(-x) exp(x^2 / 2), in x, from 0 until the cdf is 0.
//
// LN_2, LOG10_2 and HALF_PI are sums. All terms but the last are short enough that multiplying them by
// a whole number is exact, even without a fused multiply-add.
#pragma once

#include <cstdint>

namespace ctensor {

template <class T>
struct MathConstants;

template <>
struct MathConstants<float> {
    using Bits = uint32_t;
    static constexpr int FRACTION_BITS = 23;
    static constexpr float EXP_IS_NORMAL = 86, EXP_IS_ZERO = -104, EXP_IS_INFINITE = 89;
    static constexpr float TANH_IS_ONE = 10, ERF_IS_ONE = 4, BELL_IS_ZERO = 16.10f;
    static constexpr float LARGEST_REDUCED_ANGLE = 25000;

    static constexpr float EXPM1[] = {0.49999997f, 0.16666542f, 0.0416676f, 0.0083666975f, 0.0013858138f};
    static constexpr float LOG[] = {0.66666776f, 0.39977342f, 0.2987622f};
    static constexpr float SIN[] = {-0.16666654f, 0.008332154f, -0.00019514305f};
    static constexpr float COS[] = {0.041666646f, -0.0013887326f, 2.4433997e-05f};
    static constexpr float ERF_NEAR[] = {
        0.12837917f, -0.37612626f, 0.11283597f, -0.026854329f, 0.005189312f, -0.0008018855f, 7.8824974e-05f};
    static constexpr float ERF_FAR[] = {
        -1.8496056f, -2.6389587f, -0.8432248f, -0.041033648f, 0.009036382f, -0.0011548763f};
    static constexpr float EXP2[] = {1, 0.693147f, 0.24022242f, 0.055507343f, 0.009671527f, 0.0013264503f};
    static constexpr float TAIL_ABOVE[] = {0.5f, 0.4385758f, 0.1834166f, 0.04068663f, 0.0041219024f};
    static constexpr float TAIL_BELOW[] = {
        1, 1.6750365f, 1.2033148f, 0.46994266f, 0.101992495f, 0.010331963f};
    static constexpr float LN_2[] = {0.69311523f, 3.1946183e-05f};
    static constexpr float LOG10_2[] = {0.3010254f, 4.605039e-06f};
    static constexpr float HALF_PI[] = {
        1.5703125f, 0.00048398972f, -1.6298145e-07f, 6.082246e-11f, -5.1453115e-14f};
};

template <>
struct MathConstants<double> {
    using Bits = uint64_t;
    static constexpr int FRACTION_BITS = 52;
    static constexpr double EXP_IS_NORMAL = 706, EXP_IS_ZERO = -746, EXP_IS_INFINITE = 710;
    static constexpr double TANH_IS_ONE = 20, ERF_IS_ONE = 6, BELL_IS_ZERO = 38.747;
    static constexpr double LARGEST_REDUCED_ANGLE = 1e7;

    static constexpr double EXPM1[] = {
        0.5000000000000006, 0.166666666666666, 0.04166666666657376, 0.008333333333382806,
        0.001388888893231792, 0.00019841269733206289, 2.4801504521329715e-05, 2.7557395159371103e-06,
        2.7626298348099336e-07, 2.5057618986690134e-08};
    static constexpr double LOG[] = {
        0.6666666666666736, 0.39999999999404734, 0.28571428744221256, 0.22222198410073607,
        0.18183571891070066, 0.15313874267980657, 0.14797580678663666};
    static constexpr double SIN[] = {
        -0.1666666666666663, 0.008333333333321933, -0.0001984126982944419, 2.7557313569798612e-06,
        -2.5050739330633597e-08, 1.5895716465385916e-10};
    static constexpr double COS[] = {
        0.041666666666666595, -0.0013888888888873227, 2.480158728895223e-05, -2.7557314205241635e-07,
        2.087570385293721e-09, -1.1358663611282242e-11};
    static constexpr double ERF_NEAR[] = {
        0.12837916709551256, -0.37612638903183543, 0.1128379167094513, -0.026866170643256995,
        0.005223977607269946, -0.0008548325982543225, 0.00012055295112667001, -1.4924740785377576e-05,
        1.6447471190594618e-06, -1.6208829856810202e-07, 1.3721520406351094e-08, -7.798543850549947e-10};
    static constexpr double ERF_FAR[] = {
        -1.8496055099332482, -2.6389675142347744, -0.8431072563594868, -0.04156109802356125,
        0.010033825163216803, -0.001977901117529822, 0.00023731604488850123, 2.6297375124214334e-05,
        -2.720095113932413e-05, 9.67405896444351e-06, -2.134585285128484e-06, 2.0671940943277644e-07,
        5.7010203325599016e-08, -3.3013941449174867e-08, 8.419664887250823e-09, -1.3019201033622317e-09,
        1.1756291244225365e-10, -4.7841387941070134e-12};
    static constexpr double EXP2[] = {
        1, 0.6931471805599453, 0.2402265069591013, 0.05550410866482011, 0.009618129107594174,
        0.001333355814677054, 0.00015403530457065403, 1.5252733495735249e-05, 1.321543530090317e-06,
        1.0178198817514882e-07, 7.073780359483023e-09, 4.434854873279501e-10};
    static constexpr double LOG_REST[] = {
        0.4, 0.28571428571429375, 0.22222222221654317, 0.18181818335555608, 0.15384594951821742,
        0.13334805143440748, 0.11706226155302002, 0.11723268464897835};
    static constexpr double TAIL_ABOVE[] = {
        0.5, 0.774990915989349, 0.5942112949399972, 0.2894475649850194, 0.09774956175147256,
        0.02363730599618258, 0.004092362948351106, 0.0004908393468760326, 3.72903481913861e-05,
        1.3871826673959637e-06};
    static constexpr double TAIL_BELOW[] = {
        1, 2.347866392781556, 2.5617489355085907, 1.714903378138697, 0.7823616996684483, 0.25509289033764293,
        0.06047333744767794, 0.010351505706562162, 0.0012338289366716501, 9.347304114528999e-05,
        3.4771512961827265e-06};
    static constexpr double LN_2[] = {0.6931471806019545, -4.2009150726810846e-11};
    static constexpr double LOG10_2[] = {0.3010299956658855, -1.9043128467164274e-12};
    static constexpr double HALF_PI[] = {
        1.5707963276654482, -8.705515692000731e-10, -3.503434396954818e-19, -1.1351118607522202e-28};
};

}  // namespace ctensor
