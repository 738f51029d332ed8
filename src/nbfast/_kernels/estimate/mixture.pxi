# Turns a table of n-grams' counts into their values under the mixture of estimates.


def mix_estimates(
    const Py_ssize_t[::1] starts, const int32_t[::1] classes, double[::1] counts,
    const double[::1] class_totals, double alpha, Py_ssize_t n_with_rows, weights,
):
    """Replace each of the `counts`, which are compressed rows by item, by its value."""
    cdef Py_ssize_t item, e, k, first, end, n_classes = class_totals.shape[0]
    cdef double item_total, log_item_total
    require(n_classes > 0 and classes.shape[0] == counts.shape[0])
    cdef Mixture mixture = mixture_of(weights, alpha, n_with_rows, &class_totals[0], n_classes)
    # Most n-grams were seen just once, and then their value depends only on the class.
    cdef Float64Buffer of_singleton = new_float64(n_classes)
    for k in range(n_classes):
        of_singleton.data[k] = mixed_value(&mixture, 1, k, 1, 0)
    for item in range(starts.shape[0] - 1):
        first = starts[item]
        end = starts[item + 1]
        require(0 <= first <= end <= counts.shape[0])
        for e in range(first, end):
            require(0 <= classes[e] < n_classes)
        if end == first + 1 and counts[first] == 1:
            counts[first] = of_singleton.data[classes[first]]
        elif end > first:
            item_total = sum_in_any_order(&counts[first], end - first)
            log_item_total = log(item_total)
            for e in range(first, end):
                counts[e] = mixed_value(&mixture, counts[e], classes[e], item_total, log_item_total)
        allow_interrupt(item, 1 << 16)
