"""The conformance cases, in the form that `variants` describes.

`x` and `y` are shown afterwards, so a write to either is compared too. In a row of `_each`, `@`
stands for each of the words in turn.
"""

import builtins
import hashlib
import itertools


def _each(words, *rows):
    words = words.split() if isinstance(words, str) else words
    return [row.replace("@", word) for word in words for row in rows]


def _lines(text):
    return [line.strip() for line in text.strip().splitlines()]


_ARITHMETIC = "add sub mul floordiv mod pow and or xor lshift rshift divmod".split()
_SIGNS = "+ - * // % ** & | ^ << >>"
_ORDER = "== != < <= > >="
_COMPARISONS = "eq ne lt le gt ge"
_SEQUENCES = ["[1, 2, 1]", "(1, 2, 1)", 'b"\\1\\2\\1"', 'bytearray(b"\\1\\2\\1")']
_TEXTS = ['b"@"', 'bytearray(b"@")', '"@"']


def _on_text(*rows):
    """Each row for bytes, bytearray and str. Its first literal is the receiver."""
    found = []
    for row in rows:
        _, receiver, rest = row.split('"', 2)
        parts = rest.split('"')
        binary = "".join(f'b"{x}"' if at % 2 else x for at, x in enumerate(parts))
        for form in _TEXTS:
            found.append(form.replace("@", receiver) + (binary if form[0] == "b" else rest))
    return found


NUMBERS = [
    *_each(_SIGNS, "7 @ 2", "u8(7) @ 2", "7 @ i8(2)", "x = 7; x @= 2; x"),
    *_each(_ORDER, "3 @ 2"),
    *_each(_ARITHMETIC, "(7).__@__(2)", "(2).__r@__(7)"),
    *_each(_ARITHMETIC, "u8(7).__@__(2)", "u8(2).__r@__(7)"),
    *_each(_COMPARISONS + " truediv rtruediv", "(3).__@__(2)"),
    *_each("and or xor rand ror rxor", "True.__@__(False)"),
    *_each("neg pos invert abs", "(3).__@__()", "i8(3).__@__()"),
    *_each("index int trunc floor ceil bool repr", "(3).__@__()"),
    *_each("conjugate() real numerator bit_length() bit_count()", "(5).@", "True.@"),
    *_each("abs bool int hex bin oct chr repr str ascii round callable", "@(70)"),
    *_each(["-", "+", "~", "not "], "@3", "@True"),
    *_lines("""
        True.__invert__(), True.__repr__()
        divmod(7, 2)
        divmod(u8(7), 2), divmod(7, u8(2))
        pow(3, 2)
        pow(3, 2, mod=5)
        pow(3, -1, 7)
        round(25, -1)
        6 / 3
        1 < 2 <= 3
        2 and 3 or 1
        hash(3)
        int("12")
        int(b"-1f", base=16)
        int.from_bytes(b"ab", 'little', signed=True)
        int.from_bytes([1, 2])
        Int.from_bytes(b"ab", byteorder='big')
        (300).to_bytes(2, 'big', signed=False)
        (3).to_bytes()
        (3).__format__('02x')
        format(12, '03d')
        f'{12:02x}{"ab"!s:>3}{3}'
        math.gcd(4, 6)
        hex(17 | ONE << 4), bin(5 | ONE << 2)
        oct(1), ascii(1)
        type(ValueError(repr(True)))
    """),
]

SEQUENCES = [
    *_each(
        [*_SEQUENCES, 'memoryview(b"\\1\\2\\1")', '"aba"', "range(1, 6, 2)"],
        "@[1]",
        "@[1:2]",
        "@[2::-1]",
        "@.__len__(), len(@)",
        "@.__iter__()",
        "reversed(@)",
        "bool(@)",
    ),
    *_each(_SEQUENCES, "2 in @", "@.count(1)", "@.index(1, 1, 3)", "@.index(2)"),
    *_each(
        [*_SEQUENCES, '"ab"'], "@ + @", "@ * 2", "2 * @", "@.__rmul__(2)", "x = @; x += x[:]; x"
    ),
    *_each(_ORDER, "[1, 2] @ [1, 3]", "(1, 2) @ (1,)", *_on_text('"ab" @ "ac"')),
    *_each("== !=", 'memoryview(b"ab") @ b"ac"', "range(2) @ range(3)"),
    *(
        f"x = y = {made}; {action}"
        for made in ("[1, 2, 3]", 'bytearray(b"\\1\\2\\3")')
        for action in _lines("""
            x[1] = 4; None
            x[1:2] = [4, 5]; None
            x[::2] = [4, 5]; None
            del x[1]; None
            del x[1:2]; None
            x += b"a"; None
            x *= 2; None
            x.__init__([4])
            x.append(4)
            x.extend([4, 5])
            x.extend(each + 1 for each in x[:2])
            x.insert(1, 4)
            x.pop(1)
            x.remove(2)
            x.reverse()
            x.clear()
            x.copy() is x, x.copy()
        """)
    ),
    *_each("list tuple bytes bytearray sorted min max sum any all set frozenset", "@([2, 0, 1])"),
    *_each("bytes bytearray", "@(2)", '@(b"ab")', "@(\"ab\", 'ascii')", '@.fromhex("0a 1B")'),
    *_each("start stop step", "range(1, 5, 2).@", "slice(1, 5, 2).@"),
    *_each("tolist() tobytes() nbytes itemsize ndim hex()", 'memoryview(b"ab").@'),
    *_each("min max", "@(1, 2, key=operator.neg)", "@([1], default=2)", "@((1, 2), (1, 3))"),
    *_lines("""
        x = [3, 1, 2]; x.sort(key=lambda item: item & 1, reverse=True)
        sorted([(1, 2), (1, 0)], reverse=False)
        sum([[1], [2]], start=[3])
        x = bytearray(b"abc"); memoryview(x)[1] = 4; None
        x = bytearray(b"abc"); memoryview(x)[1:] = b"de"; None
        memoryview(b"abcd").cast('B')[1]
        memoryview(b"ab").hex(':')
        2 in range(1, 5)
        range(3).__reversed__(), [1, 2].__reversed__(), range(3).__bool__()
        x, *y = [1, 2, 3]; None
        x, y = (1, 2); None
        [*[1, 2], *b"a"]
        add(*[1], **{'b': 2})
        BUFFER[1], BUFFER[PART] + b"a", 1 in MEMBERS
        b'abc'[1], 'abc'[1], list(b'ab'), list('ab'), list(Vec[u32, 2](ONE))
        x = bytearray(b"ab"); x.extend(x)
        x = bytearray(b"ab"); x.extend(WORDS)
        x = bytearray(b"ab"); x[1:] = WORDS; None
        x = bytearray(b"abc"); x[1:] = memoryview(x)[:2]; None
        sum(b"a", [])
        ''.join(b"a")
        format(None, "a")
        [each for each in WORDS], [each for each in grid(2, 1)[flag + 1]]
        b"ab" + WORDS, bytes(WORDS), int.from_bytes(WORDS)
        x = [1, 2]; x.__init__(each + 1 for each in x)
        x = [1, 2]; x.extend(x)
        x = List([1, 2]); x.extend(x)
        x = [1, 2]; x[1:] = x; None
        x = OddList([1, 2]); x[1:] = x; None
        x = [1, 2, 3]; del x[::2]; None
        x = [2, 0, 1]; x.sort(key=inverse)
        [(1, 2), (3, 4)] < [(1, 2), (3, 5)]
        [b"a", 1] < [b"b", "c"]
        sorted([b"b", b"ab", b"a"])
        sum([1, True, u8(2)])
        range(1, 5).index(2), range(1, 5).count(2)
        memoryview(b"abc")[::2] == b"ac"
    """),
]

TEXT = [
    *_on_text(
        *_each("lower upper swapcase capitalize", '"aB c".@()'),
        *_each("alnum alpha digit space ascii lower upper title", '"A1".is@()'),
        *_each("ljust rjust center", '"ab".@(5, "-")', '"ab".@(3)'),
        *_each("find rfind index rindex count", '"abab".@("ab", 1, 4)', '"aba".@("a")'),
        *_each("startswith endswith", '"aba".@("a", 1, 3)', '"ab".@(("b", "ab"))'),
        *_each("strip lstrip rstrip", '"aba".@("a")', '" a ".@()'),
        *_each("removeprefix removesuffix partition rpartition", '"aba".@("a")'),
        *_each("split rsplit", '"a-b-".@("-", maxsplit=1)', '"a b".@()'),
        '"-1".zfill(4)',
        '"aba".replace("a", "c", 1)',
        '"aba".replace("a", "cd")',
        '"-".join(["a", "bc"])',
        '"aba".__contains__("ba")',
    ),
    *_each("casefold isdecimal isnumeric isprintable isidentifier __str__", '"A1".@()'),
    *_each(
        ['b"ab"', 'bytearray(b"ab")'],
        "@.hex()",
        "@.hex(':', bytes_per_sep=1)",
        "@.decode()",
        "@.decode('latin-1')",
        "@.decode('ascii', errors='ignore')",
        "@.find(98), @.count(98)",
        "@.translate(bytes.maketrans(b'a', b'z'), delete=b'b')",
    ),
    *_each("ord repr ascii str format", '@("a")', '@(b"a")'),
    *_lines("""
        "ab".encode()
        "ab".encode(encoding='ascii')
        b"ab".decode('latin-1').encode('utf-16-le')
        str(b"ab", 'ascii')
        '%02x-%s%c' % (10, "ab", 65)
        '%d' % 12
        "%d" % 1
        b"%c" % 65
        "{}".format(1)
        format(1, "d")
        '%.2x|%+02d|%-1d|%#03x' % (10, 1, 2, 3)
        '%s' % "ab"
        b'%b' % b"ab"
        format(10, '0>2X'), format(65, 'c'), format("ab", '')
        hex(200)[2:].zfill(2), bin(5).count('1')
        int(binascii.hexlify(b"ab"), 16)
        bytes.fromhex('%02x' % 10)
        b'%02X%s' % (10, b"ab")
        '{:02x}{name}'.format(10, name="ab")
    """),
]

_DICT = "{ONE: 2, THREE: 4}"
_MAPPING_ACTIONS = _lines("""
    x[1]
    x[3] = 6; None
    x[ONE + ONE] = 6; None
    del x[1]; None
    x.get(1, 5)
    3 in x, len(x)
    x.pop(1, 5)
    x.setdefault(5, 6)
    x.clear()
    x.update({ONE: 5}, a=6)
    x.update([(1, 5)])
    iter(x), reversed(x)
    3 in x.keys()
""") + _each("keys values items", "y = x.@(); iter(y), reversed(y), len(y)")

_DICT_ACTIONS = _lines("""
    x.popitem()
    x.copy()
    x | {ONE: 5}
    x |= {ONE: 5}; None
    x == {THREE: 4, ONE: 2}, x != {ONE: 2}
""")

CONTAINERS = [
    *(f"x = {_DICT}; {action}" for action in _MAPPING_ACTIONS + _DICT_ACTIONS),
    *(f"x = collections.OrderedDict({_DICT}); {action}" for action in _MAPPING_ACTIONS),
    *_each("set frozenset", "x = @([ONE, THREE]); 1 in x, len(x)", "x = @([1]); iter(x)"),
    *_each("list tuple dict set frozenset", "@[int] is None"),
    *_each(
        _lines("""
            append(3)
            appendleft(3)
            pop()
            popleft()
            extend([3, 4])
            extendleft([3, 4])
            rotate(1)
            count(1)
        """),
        "x = collections.deque([1, 2], maxlen=3); x.@",
    ),
    *_lines("""
        x = collections.deque([1, 2]); x[1]
        x = collections.deque([1, 2]); x * OddInt(2), x.__mul__(OddInt(2))
        dict([(1, 2)], a=3)
        dict.fromkeys([1, 2], 3)
        collections.OrderedDict([Cursor((ONE, 2), log)])
        caught(collections.OrderedDict, Cursor([(ONE, 2)], log)).__class__
        {**{1: 2}, 1: 3}
        {'a': 1, 'b': 2}["a"]
        x = collections.defaultdict(int, {1: 2}); x[3], x.default_factory
        x = {1}; x.add(2)
        x = {1}; x.pop()
        {1, 2} & {2, 3}
        x = collections.deque([1, 2]); x.insert(1, 3), x.remove(2), x.index(3), x.reverse()
        x = collections.deque([1, 2], 3); x * 2, x + x, x < x.copy(), 1 in x
        x = collections.deque([1, 2]); x[1] = 3; del x[0]; reversed(x)
        x = io.BytesIO(b"abc"); x.read(2), x.write(b"de"), x.seek(1), x.tell(), x.getvalue()
    """),
]

ITERATORS = [
    *_each("iter reversed enumerate zip", "x = @([1, 2]); x.__next__(), x.__iter__() is x"),
    *_lines("""
        x = iter((1, 2)); x.__next__(), x.__iter__() is x
        x = map(add, [1, 2], [3]); x.__next__(), x.__iter__() is x
        x = echo(1); x.__next__(), x.__iter__() is x, x.send(2)
        x = echo(1); x.send(2)
        x = echo(1); x.throw(KeyError(2))
        x = echo(1); next(x), x.close()
        x = iter([1]); next(x), next(x, 2)
        x = [1, 2, 3]; iter(x.pop, 1)
        enumerate([1, 2], start=3)
        zip([1, 2], [3], strict=True)
        filter(None, [1, 0, 2])
        list(itertools.zip_longest(Cursor([1], log), [2, 3])), list(filter(None, Cursor([1], log)))
        x, *y = Cursor([1, 2], log); None
        x = [1]; x[:] = Cursor([2], log); b''.join(Cursor([b"a"], log))
        dict([Cursor([ONE, 2], log)]), itertools.tee(Cursor([1], log))
        list(itertools.compress([1, 2], [0, 1]))
        sum(filter(lambda item: item > 1, [1, 0, 2]))
        x = iter([1, 2, 3]); 2 in x
        x = iter([1, 0, 3]); all(x)
        functools.reduce(add, [1, 2], 3)
        within(noting(log, 6), 2)
    """),
    *_each(
        _lines("""
            chain([1], (2, 3))
            chain.from_iterable([[1], [2]])
            islice([1, 2, 3], 1, 3, 1)
            islice([1, 2, 3], 2)
            count(1, step=2)
            cycle([1, 2])
            repeat(1, times=2)
            accumulate([1, 2], add, initial=3)
            zip_longest([1, 2], [3], fillvalue=4)
            starmap(add, [(1, 2)])
            takewhile(bool, [1, 0, 2])
            dropwhile(bool, [1, 0, 2])
            filterfalse(None, [1, 0])
            pairwise([1, 2, 3])
            tee([1, 2], 2)
            product([1, 2], repeat=2)
            permutations([1, 2], 2)
            combinations([1, 2, 3], 2)
            combinations_with_replacement([1, 2], r=2)
        """)
        + ["batched([1, 2, 3], 2)"] * hasattr(itertools, "batched"),
        "itertools.@",
        "list(itertools.islice(itertools.@, THREE))",
    ),
]

_EXCEPTIONS = [
    name
    for name, x in vars(builtins).items()
    if isinstance(x, type) and issubclass(x, BaseException) and name == x.__name__
]
_STRUCTURED = "BaseExceptionGroup ExceptionGroup SyntaxError IndentationError TabError".split()

OBJECTS = [
    *_each([name for name in _EXCEPTIONS if name not in _STRUCTURED], "@(1)"),
    *_each("ValueError AttributeError NameError OSError", 'str(@("a"))'),
    *_each("int bytes str tuple list bytearray dict float", "@.__new__(@)"),
    *_each(_COMPARISONS, "x = Box(1); x.__@__(x), x.__@__(2)"),
    *_each(_ORDER, "Frozen(1, 2) @ Frozen(1, other=3)"),
    *_each("copy deepcopy", "x = [[1], 2]; y = copy.@(x); y[0].append(3)", "copy.@(Box(1))"),
    *_each("| & ^ in", "Mode(1) @ Mode(3)"),
    *_each("operator.invert bool len iter repr", "@(Mode(3))"),
    *_each("bool len iter reversed repr", "@(Colour)"),
    *_each("double cached dynamic __class__", "x = Box(1); x.@, x.@"),
    *_each("double value other", "x = Box(1); x.@ = 4; x.@"),
    *_each("double other", "x = Box(1); del x.@; x.value"),
    *_each("getter setter deleter", "property(add).@(add).fget(1)"),
    *_each("staticmethod classmethod", "@(add).__func__(1)"),
    *_lines("""
        repr(ValueError(1)), StopIteration(2).value
        x = ValueError(1); x.code = 2; y = x.code; del x.code; hasattr(x, 'code')
        caught(divmod, 1, 0).__class__
        caught({1: 2}.pop, 3)
        x = Box(1); object.__setattr__(x, 'value', 2), object.__delattr__(x, 'value'); x = None; 1
        x = ValueError(1); x.__setattr__('code', 2), x.__delattr__('code')
        Box(1).plus == 2, Box(1).plus != 2, len == 2, len != 2
        INCREMENT(2), remembered(1, b=2)
        Int(1), Blob(b"a"), Str("a"), Tuple([1]), List([1]), Dict({1: 2})
        object() is None, object.__init__(object.__new__(Box))
        x = Box(1); object.__getattribute__(x, 'value')
        object.__str__(1), object.__format__(2, '')
        getattr(Box(1), "other", 2)
        hasattr(1, "real")
        x = Box(1); setattr(x, "value", 2)
        x = Box(1); delattr(x, "other")
        x = Slotted(); x.value = 1; y = x.value; del x.value; x.value
        z = Box(1); del z.value; z.value
        x = Pair(1, right=2); x.left, x._replace(left=3)
        x = Pair(1, 2); x.left = 3; None
        x = Pair(1, 2); del x.left; None
        Child(1).plus(2), super(Child, Child(1)).plus(2)
        type(1), repr(Box), type.__call__(Box, 2), type.__getattribute__(Box, '__name__')
        isinstance(1, int | None), isinstance(2, None | bytes)
        isinstance(1, (int | str) | bytes), isinstance(1, (int | str).__ror__(bytes))
        isinstance(True, (str, (int,))), issubclass(type(1), (Box, int))
        type.__instancecheck__(int, 1), type.__subclasscheck__(int, bool)
        Colour(1), Colour(2).name
        Colour["RED"], Colour.RED in Colour, repr(Colour.RED)
        dataclasses.replace(Frozen(1), value=2)
        functools.partial(add, 1)(b=2)
        functools.update_wrapper(lambda a: a, add)(1)
        len(caller_line()) > 2
    """),
]

_OPERATORS = "add sub mul floordiv mod pow xor lshift rshift truediv"

LIBRARY = [
    *_each(_OPERATORS, "operator.@(6, 2)", "operator.i@(6, 2)"),
    *_each(f"and_ or_ iand ior {_COMPARISONS}", "operator.@(6, 2)"),
    *_each("matmul imatmul", "operator.@(Box(1), 2)"),
    *_each("neg pos invert inv abs index truth not_", "operator.@(3)"),
    *_each("is_ is_not", "operator.@(1, None)"),
    *_each("contains getitem delitem", "x = [1, 2]; operator.@(x, 1)"),
    *(
        f'x = bytearray(b"abcd"); {start.replace("@", name)}{rest})'
        for start in ("struct.@('<Hb', ", "struct.Struct('<Hb').@(")
        for name, rest in {
            "pack": "1, 2",
            "pack_into": "x, 1, 2, 3",
            "unpack": 'b"abc"',
            "unpack_from": "x, offset=1",
            "iter_unpack": 'b"abcdef"',
        }.items()
    ),
    *_each("hexlify b2a_hex b2a_base64 crc32", 'binascii.@(b"ab")'),
    *_each("unhexlify a2b_hex a2b_base64", 'binascii.@(b"0aF1")'),
    *_each("b64 standard_b64 urlsafe_b64 b32 b32hex b16", 'base64.@encode(b"ab")'),
    *_each("b64 standard_b64 urlsafe_b64 b32 b32hex b16", 'base64.@decode(b"ABCD2345")'),
    *_each(sorted(hashlib.algorithms_guaranteed), 'hashlib.@(b"ab").digest_size'),
    *_each("8 16 32 64", "ctypes.c_int@(200).value", "ctypes.c_uint@(1 - 2).value"),
    *_each("match fullmatch search", 'bool(re.@("a.", "ab"))'),
    *_each("findall split", 're.@("a", "bab")'),
    *_each("group start end span __getitem__", 're.search("a(?P<x>.)", "cab").@(1)'),
    *_each("groups groupdict", 're.search("a(?P<x>.)", "cab").@()'),
    're.sub("a", "c", "bab")',
    'collections.namedtuple("Point", "x y")(1, 2).y',
    *_lines("""
        x = [1, 2]; operator.setitem(x, 1, 3)
        operator.itemgetter(1, 0)([1, 2])
        operator.attrgetter('value')(Box(1))
        struct.pack('>?2sx', 1, b"a")
        binascii.hexlify(b"ab", sep=':')
        binascii.b2a_hex(b"ab", ':', 1)
        binascii.b2a_base64(b"ab", newline=False)
        base64.b16decode("0a", casefold=True)
        zlib.crc32(b"a", 1)
        hmac.compare_digest(b"ab", b"ac")
        _operator._compare_digest("ab", "ac")
        hmac.compare_digest("ab", "ac")
        hashlib.new('md5', b"ab", usedforsecurity=False).hexdigest()
        hmac.new(b"a", b"b", digestmod='md5').digest_size
        hmac.HMAC(b"a", None, 'md5').block_size
        hmac.digest(b"a", b"b", 'md5')
        hashlib.pbkdf2_hmac('md5', b"a", b"b", 1, dklen=2)
    """),
]

_VECTOR = "Vec[u32, 4]([1, 2, 3, 4])"
_ARRAY = "x = ct.zeros(u8, 3); x[1] = 2; y = x; x = x.tolist()"
_READING = ["y.__len__()", "y[1]", "y[1:]", "y.copy()", "y + y", "y * 2", "2 * y"]


def _lanes(lane, count):
    return f"ct.load(Vec[{lane}, {count}], b'0123456789abcde' + b\"f\", 0)"


OWN = [
    *_each("+ - * & | ^", f"list({_VECTOR} @ 2)", f"list(2 @ {_VECTOR})"),
    *_each(f"<< >> {_ORDER}", f"list({_VECTOR} @ 2)"),
    *_each("- ~", f"list(@{_VECTOR})"),
    *_each("len bool iter", f"@({_VECTOR})"),
    *_each("__len__() __iter__() lanes", f"{_VECTOR}.@"),
    *_each(["y[1]", "y.tolist()", "y == y", "y.__iter__()", "y.__len__()"], f"{_ARRAY}; @"),
    *_each(
        ["y[1]", "y.__len__()", "y.__iter__()", "1 in y", "y.index(2)", "y.count(1)", "y.tolist()"]
        + ["y.tobytes()", "y[1:].tolist()"],
        "y = WORDS; z = @; y = None; z",
    ),
    *_each(_READING, "y = grid(2, 1); @", "y = grid(2, 1)[flag + 1]; @"),
    *_each(_ORDER, "grid(2, 1) @ [[0, 1, 2]]", "grid(2, 1)[flag + 1] @ [0, 1, 2]"),
    *_each("__contains__ index count", "grid(2, 1).@([0, 1, 2])", "grid(2, 1)[flag + 1].@(1)"),
    *_each(
        ['z.append(b"c")', 'z.extend([b"c"])', 'z += [b"c"]', 'z = z + [b"c"]', "z = z[1:]"]
        + ["z = [z[1]]", "z = z.copy()", "x = z.__len__()", 'x = b"ab" in z'],
        "z = pieces(2, b\"ab\"); @; b'-'.join(z)",
    ),
    *_each("rotl rotr", "ct.@(u8(3), 2)"),
    *_each("add_carry sub_borrow", "ct.@(u64(1), u64(2), 1)", "ct.@(u64(1), u64(2), OddInt(1))"),
    *_each(
        "aes_encrypt_round aes_encrypt_last aes_decrypt_round aes_decrypt_last shuffle_bytes",
        f"y = {_lanes('u8', 16)}; y = list(ct.@(y, y)); None",
    ),
    *_each("mul_round mul_add_pairs", f"y = {_lanes('i16', 8)}; y = list(ct.@(y, y)); None"),
    *_each(
        ["sha256_rounds(z, z, z)", "sha256_message1(z, z)", "sha256_message2(z, z)"]
        + ["ternary(z, z, ~z, 150)", "permute(z, z & 3)", "shuffle(z, [1, 0, 3, 2])"]
        + ["bitcast(Vec[u16, 8], z)"],
        f"z = {_VECTOR}; list(ct.@)",
    ),
    *_each(
        ["clmul(z, z, 0, 1)", "mul52_low(z, z, z)", "mul52_high(z, z, z)", "mul_low32(z, z)"],
        f"z = {_lanes('u64', 2)}; list(ct.@)",
    ),
    *_lines(f"""
        x = grid(2, 1); x[flag + 1][1] = 3; None
        {_VECTOR}[1]
        ct.sign_bits({_VECTOR})
        list(ct.aes_inverse_mix({_lanes("u8", 16)}))
        ct.mul_wide(u64(3), u64(2))
        ct.select(True, 1, 2)
        ct.declassify(1)
        [each for each in ct.unroll([1, 2])]
        len(ct.random_bytes(2))
        len(ct.random_bytes(2 - (ONE << 64)))
        ct.load(u16, b"abc", 1)
        x = bytearray(b"abc"); ct.store(u16, x, 1, 2)
        ct.vector_bytes() > ONE, ct.has('aes') is None
        Bytes[2] is None
        ZEROS[1]
        typed(1, b=2)
        toupper(97)
        Counter(1).value + COUNTER.value
        z = pieces(2, b"ab"); z.copy() if len(z) == ONE + ONE else None
    """),
]

# Each is refused as it stands. A variant that compiles must still agree with CPython.
REFUSED = [
    *(f"x = collections.OrderedDict({_DICT}); {action}" for action in _DICT_ACTIONS),
    *_each(_STRUCTURED, "@(1)"),
    *_each("== !=", "x = Box(1); x.plus @ x.plus", "x = [1]; x.pop @ x.pop"),
    *_each(
        ["map", "filter", *_each("takewhile dropwhile filterfalse", "itertools.@")],
        "x = @(inverse, [0, 1, 7]); caught(next, x).__class__",
    ),
    *_lines("""
        x = echo(1); next(x), x.throw(KeyError(2))
        x = iter([1, 2, 3, 4]); filter(None, zip(x, [5]))
        itertools.compress([1, 2], [0, 1])
        itertools.count(True)
        x = bytearray(b"ab"); x += x; None
        x = bytearray(b"ab"); x += memoryview(x); None
        x = bytearray(b"ab"); x.extend(memoryview(x))
        memoryview(b"abcd").cast('H')[1]
        type(hashlib.md5())()
        type(hashlib.md5())(1)
        x = [1, 2, 3]; x[::2 if flag else None] = [4, 5]; None
        type(hashlib.shake_128())()
        str(KeyError("a"))
        x = Box(1); x.__class__ = Child; x.plus(2)
        x = Box(1); del x.__class__; None
        super(Child, Child(1)).__getattribute__('plus')(2)
        math.__getattribute__('gcd')(4, 6)
    """),
]

CASES = {
    "numbers": NUMBERS,
    "sequences": SEQUENCES,
    "text": TEXT,
    "containers": CONTAINERS,
    "iterators": ITERATORS,
    "objects": OBJECTS,
    "library": LIBRARY,
    "own": OWN,
}
