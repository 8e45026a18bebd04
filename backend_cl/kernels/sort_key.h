#ifndef TANDEM_SORT_KEY_H
#define TANDEM_SORT_KEY_H

// An unsigned number in the order of an element's value, with NaN greatest. `form` is the host's
// SortKey, and then all ones to reverse the order.
static inline ulong key_of(ulong bits, ulong4 form) {
    const ulong magnitude = bits & ~form.x;
    const ulong real = magnitude > form.y  ? ULONG_MAX
                       : magnitude == bits ? form.x + magnitude
                                           : form.x - magnitude;
    return (form.y != 0 ? real : bits ^ form.x) ^ form.z;
}

#endif
