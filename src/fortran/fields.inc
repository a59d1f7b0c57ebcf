! Lists the arguments `a` to `h` that are present as `fields(:count)`, each by the function VIEW.
    type(transom_view) :: fields(8)
    integer :: count
    count = 1
    fields(1) = VIEW(a)
    if (present(b)) call append(fields, count, VIEW(b))
    if (present(c)) call append(fields, count, VIEW(c))
    if (present(d)) call append(fields, count, VIEW(d))
    if (present(e)) call append(fields, count, VIEW(e))
    if (present(f)) call append(fields, count, VIEW(f))
    if (present(g)) call append(fields, count, VIEW(g))
    if (present(h)) call append(fields, count, VIEW(h))
#undef VIEW
