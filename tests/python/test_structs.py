"""The compiler holds the package's structs to the header."""

import ctypes
import os
import re

from support import ROOT, run

from deltatune import _structs


def test_each_field_lies_where_the_header_has_it():
    checks = ["#include <deltatune/deltatune.h>"]
    for name, struct in vars(_structs).items():
        if not hasattr(struct, "_fields_"):
            continue
        c_name = "deltatune" + re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)
        checks.append(f'_Static_assert(sizeof({c_name}) == {ctypes.sizeof(struct)}, "");')
        for field, kind in struct._fields_:
            member, is_float = f"(({c_name}*)0)->{field}", kind is ctypes.c_float
            checks += [
                f'_Static_assert(offsetof({c_name}, {field}) == {getattr(struct, field).offset}, "");',
                f'_Static_assert(sizeof({member}) == {ctypes.sizeof(kind)}, "");',
                f'_Static_assert(_Generic({member}, float: 1, default: 0) == {is_float:d}, "");',
            ]
    assert len(checks) > 100
    compiler = os.environ.get("CC", "cc")
    run(compiler, "-fsyntax-only", "-xc", f"-I{ROOT}/runtime/include", "-", input="\n".join(checks))
