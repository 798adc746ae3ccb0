"""Which ops autocast changes, by name. Every other op follows the dtypes of its arguments."""

_LOWERED = """
    addbmm addmm baddbmm bmm convolve convolve_transposed convolve_weight_gradient linear matmul mm
    outer_sum prelu scaled_dot_product_attention
"""
_LOWERED_ON_CUDA = "addmv addr gru_gates lstm_gates mv"

_IN_FLOAT32 = """
    binary_cross_entropy binary_cross_entropy_with_logits cdist cosine_embedding_loss cross_entropy
    ctc_loss general_cross_entropy hinge_embedding_loss huber_loss kl_div l1_loss
    margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss poisson_nll_loss
    nanquantile prod quantile smooth_l1_loss soft_margin_loss triplet_margin_loss

    cholesky cholesky_inverse cholesky_solve det geqrf inverse logdet lu_solve matrix_exp orgqr ormqr
    pinverse qr slogdet svd triangular_solve

    linalg_cholesky linalg_cholesky_ex linalg_cond linalg_det linalg_eigh linalg_eigvalsh
    linalg_householder_product linalg_inv linalg_inv_ex linalg_lstsq linalg_lu linalg_lu_factor
    linalg_lu_factor_ex linalg_lu_solve linalg_matrix_exp linalg_matrix_rank
    linalg_matrix_rank_with_tol linalg_pinv linalg_pinv_with_rcond linalg_qr linalg_slogdet
    linalg_solve linalg_solve_ex linalg_solve_triangular linalg_svd linalg_svdvals linalg_tensorinv
    linalg_tensorsolve
"""
_IN_FLOAT32_ON_CUDA = """
    acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm layer_norm log
    log10 log1p log2 log_softmax logcumsumexp logsumexp norm pdist pow reciprocal renorm rsqrt sinh softmax
    softplus sum tan

    cumulative_trapezoid gaussian_nll_loss pairwise_distance trapezoid
"""

LOWERED = {"cpu": set(_LOWERED.split()), "cuda": set(f"{_LOWERED} {_LOWERED_ON_CUDA}".split())}
IN_FLOAT32 = {
    "cpu": set(_IN_FLOAT32.split()),
    "cuda": set(f"{_IN_FLOAT32} {_IN_FLOAT32_ON_CUDA}".split()),
}
