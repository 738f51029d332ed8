# Divides a message's scores for two classes among its words, for an explanation.


# What a word of the message has so far.
cdef struct Word:
    double times  # that it occurs
    double n_known  # its part of the items that training saw
    double scores[2]


cdef inline double score_of_item(const Table* table, Py_ssize_t number, int32_t k) noexcept:
    """Return what one occurrence of a known item adds to class k."""
    cdef Py_ssize_t e
    for e in range(table.starts[number], table.starts[number + 1]):
        if table.classes[e] == k:
            return table.values[e] + (table.base[k] if table.base[k] > -INFINITY else 0)
    return table.base[k]


cdef inline Py_ssize_t count_characters(Vocabulary items, Py_ssize_t number) noexcept:
    """Return how many characters an item has, without its spaces."""
    cdef Py_ssize_t i, size, count = 0
    cdef const uint8_t* text = text_of(&items.table, number, &size)
    for i in range(size):
        count += text[i] != b" " and text[i] >> 6 != 2  # 10xxxxxx continues a character
    return count


cdef int share_items(
    MessageScorer scorer, tuple found, const Work* work, Py_ssize_t ngram_type, tuple pair,
    Word* words,
) except -1:
    """Add the known items of one type to the words that they came from, in equal parts.

    `found` has the vocabularies of this message alone. A pair of tokens comes from those two, or
    from one at an end. A run of characters comes from a token once for each character of it.
    """
    cdef const int32_t* tokens = <int32_t*>work.found[<int>TOKENS].start
    cdef const int32_t* items = <int32_t*>work.found[ngram_type].start
    cdef const double* amounts = <double*>work.amounts.start if ngram_type == TOKENS else NULL
    cdef Py_ssize_t i, c, size, first, end, start = 0, n_tokens = n_found(work, TOKENS)
    cdef Vocabulary own = found[ngram_type], known = scorer.vocabularies[ngram_type]
    cdef int32_t number
    cdef const uint8_t* text
    cdef Item item
    cdef double part
    cdef double scores[2]
    cdef Word* word
    cdef list sources = [tokens[i] for i in range(n_tokens)]
    if ngram_type == CHARACTERS:
        sources = [w for w in sources for _ in range(count_characters(found[<int>TOKENS], w))]
    for i in range(n_found(work, ngram_type)):
        first = i - (ngram_type == TOKEN_PAIRS and i > 0)
        end = i + 1
        text = text_of(&own.table, items[i], &size)
        if ngram_type == CHARACTERS:
            first = start
            end = start + count_characters(own, items[i])
            start += text[0] != b" "
        end = min(end, len(sources))
        describe(&item, text, size)
        number = number_of(&known.table, &item, False)
        if number < 0 or first >= end:
            continue
        part = (1 if amounts == NULL else amounts[i]) / (end - first)
        for c in range(2):
            scores[c] = score_of_item(&scorer.scoring.by_type[ngram_type], number, pair[c])
        for source in sources[first:end]:
            word = &words[<Py_ssize_t>source]
            word.n_known += part
            for c in range(2):
                word.scores[c] += part * scores[c]
    return 0


def word_scores(MessageScorer scorer not None, message, tuple pair not None):
    """Return how often each word of a message occurs, and its log-odds for a pair of classes.

    A word is left out if training saw none of its items. The message's offset is spread evenly over
    its items, so the words add up to its log-odds.
    """
    cdef Py_ssize_t i, c, ngram_type
    cdef tuple found = tuple([Vocabulary() for _ in scorer.vocabularies])
    cdef double n_known = 0
    cdef bytes memory
    cdef Word* words
    cdef Work work
    require(len(pair) == 2 and 0 <= min(pair) and max(pair) < scorer.n_classes)
    open_work(&work, scorer.rule, found, True)
    try:
        if not cut_one(message, &work):
            return {}
        memory = scratch(len(found[0]) * sizeof(Word))
        words = <Word*>memset(start_of(memory), 0, len(found[0]) * sizeof(Word))
        for i in range(n_found(&work, TOKENS)):
            amount = (<double*>work.amounts.start)[i] if work.amounts.size else 1
            words[(<int32_t*>work.found[<int>TOKENS].start)[i]].times += amount
        for ngram_type in range(len(found)):
            share_items(scorer, found, &work, ngram_type, pair, words)
    finally:
        close_work(&work)
    for i in range(len(found[0])):
        n_known += words[i].n_known
    if takes_ngrams(scorer.rule) and n_known:
        for i in range(len(found[0])):
            for c in range(2):
                words[i].scores[c] /= sqrt(max(n_known, 1.0))
                offset = scorer.scoring.offsets[<Py_ssize_t>pair[c]]
                words[i].scores[c] += words[i].n_known / n_known * offset
    return {
        found[0][i]: (words[i].times, odds_of(words[i].scores[0], words[i].scores[1]))
        for i in range(len(found[0])) if words[i].n_known
    }
