//! Writes random steps, rich in every kind of state that can tie one row to another.

use fastrand::Rng;

const READS: [&str; 14] = [
    "set main end=eof;",
    "set main end=eof; by g h;",
    "set main end=eof; by g h;",
    "set main end=eof; by g h;",
    "set main(where=(x ne 1)) end=eof; by g h;",
    "set main end=eof curobs=row; by g h notsorted;",
    "set main(in=a) side(in=b) end=eof;",
    "set main side end=eof; by g h;",
    "merge main(in=a) side(in=b) end=eof; by g h;",
    "merge main(in=a) side(in=b drop=s id) end=eof; by g;",
    "merge side(drop=h y tag) main end=eof; by g;",
    "merge main side end=eof;",
    "update main side end=eof; by g h;",
    "if _n_ = 1 then set look(keep=k v); set main end=eof; by g h;",
];

const HASH: &str = "if _n_ = 1 then do;
  declare hash t(dataset: 'look(rename=(id=found))'); t.definekey('k'); t.definedata('v', 'found'); t.definedone();
end;";

/// These may also come before the read, where END= and the row's variables are still those of the row before.
const FLAG_USES: [&str; 10] = [
    "m = eof;",
    "if eof then put 'last ' r= x=;",
    "if eof then output one;",
    "if not eof then q + 1;",
    "if x = 2 then eof = 1;",
    "if eof then eof = 0;",
    "m = _error_;",
    "r + _error_;",
    "if x = 4.5 then _error_ = 1;",
    "n = 1 / (x - 4); if _error_ then do; q = x; _error_ = 0; end;",
];

struct Writer {
    random: Rng,
    has_hash: bool,
    /// Nearly only what can run a batch of rows at a time, with few faults.
    is_simple: bool,
    /// How often, in a hundred, a statement draws on what earlier rows left.
    stateful: u8,
}

pub fn random_step(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut writer = Writer {
        has_hash: random.u8(0..4) == 0,
        is_simple: seed.is_multiple_of(2),
        stateful: random.choice([0, 3, 10, 30]).unwrap(),
        random,
    };
    let outputs = writer.pick(&[
        "one",
        "one two",
        "one(keep=g x r n id) two(drop=s)",
        "one(drop=r q) two(where=(g > 2))",
    ]);
    let mut parts = vec![format!(
        "data {outputs}; length w $6 long $40 n m k v found 8; retain r q 0 u 'init';"
    )];
    parts.push("array p{3} x y n; array tmp{0:2} _temporary_ (1 2 3);".to_owned());
    if writer.has_hash {
        parts.push(
            writer
                .pick(&["", "if 0 then set look(keep=k v);", "retain v found;"])
                .to_owned()
                + HASH,
        );
    }
    if writer.is_stateful() {
        parts.push(writer.statement(1));
    }
    if writer.random.u8(0..8) == 0 {
        parts.push(writer.pick(&FLAG_USES).to_owned());
    }
    if writer.is_simple {
        parts.push(
            writer
                .pick(if seed.is_multiple_of(4) {
                    &READS[..6]
                } else {
                    &READS
                })
                .to_owned(),
        );
        parts.extend((0..writer.random.usize(1..7)).map(|_| writer.simple_statement(2)));
        let keys = writer.pick(&["('k')", "('k')", "('k')", "('s')", "('h', 'g')"]);
        let step = parts.join("\n").replace(
            "'v', 'found'",
            writer.pick(&["'v'", "'v', 'found'", "'v', 'tag'"]),
        );
        return if keys == "('k')" {
            step
        } else {
            step.replace("('k')", keys)
                .replace("(key: x)", "()")
                .replace("(key: y)", "()")
        } + "\nrun;";
    }
    parts.push(writer.pick(&READS).to_owned());
    let reset = writer.pick(&["", "", "", "", "first.g", "first.g", "first.h", "last.g"]);
    if !reset.is_empty() {
        let statement = format!(
            "if {reset} then do; r = {}; q = 0; u = 'z'; end;",
            writer.pick(&["0", "0", "x"])
        );
        let counting = "r + x; q + 1;".to_owned();
        parts.extend(if reset == "last.g" {
            [counting, "m = r + q;".to_owned() + &statement]
        } else {
            [statement, counting]
        });
    }
    parts.extend((0..writer.random.usize(1..6)).map(|_| writer.statement(2)));
    parts.join("\n") + "\nreturn; sub: m = sum(m, 1); return;\nrun;"
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn is_stateful(&mut self) -> bool {
        !self.is_simple && self.random.u8(0..100) < self.stateful
    }

    fn number(&mut self, depth: u8) -> String {
        if self.is_stateful() {
            return self
                .pick(&[
                    "r",
                    "q",
                    "lag(n)",
                    "dif(r)",
                    "lag(lag(x))",
                    "tmp{mod(_n_, 3)}",
                    "ranuni(7)",
                    "lag40(x)",
                ])
                .to_owned();
        }
        match self.random.u8(0..if depth == 0 { 2 } else { 6 }) {
            0 => self.pick(&["0", "1", "2.5", ".", ".A", "-1"]).to_owned(),
            1 => self
                .pick(&[
                    "x",
                    "x",
                    "y",
                    "g",
                    "n",
                    "m",
                    "v",
                    "z",
                    "_n_",
                    "tmp{1}",
                    "p{1 + (g > 2)}",
                ])
                .to_owned(),
            2 | 3 => format!(
                "({} {} {})",
                self.number(depth - 1),
                self.pick(&["+", "-", "*", "/", "<>"]),
                self.number(depth - 1)
            ),
            4 => format!(
                "{}({}, {})",
                self.pick(&["sum", "max", "mod"]),
                self.number(depth - 1),
                self.number(depth - 1)
            ),
            _ if self.random.bool() => format!("({})", self.condition(depth - 1)),
            _ => format!("length({})", self.text(depth - 1)),
        }
    }

    fn text(&mut self, depth: u8) -> String {
        if self.is_stateful() {
            return self.pick(&["u", "lag(w)"]).to_owned();
        }
        match self.random.u8(0..if depth == 0 { 1 } else { 4 }) {
            0 | 1 => self
                .pick(&["s", "h", "w", "tag", "'a'", "''", "'longer than a view'"])
                .to_owned(),
            2 => format!("{} || {}", self.text(depth - 1), self.text(depth - 1)),
            _ => format!(
                "{}({})",
                self.pick(&["upcase", "strip", "trim", "cats"]),
                self.text(depth - 1)
            ),
        }
    }

    fn condition(&mut self, depth: u8) -> String {
        let comparison = self.pick(&["=", "ne", "<", "<=", ">", ">="]);
        match self.random.u8(0..if depth == 0 { 4 } else { 6 }) {
            0 | 1 => format!("{} {comparison} {}", self.number(depth), self.number(0)),
            2 => format!(
                "{} {comparison}{} {}",
                self.text(depth),
                self.pick(&["", "", ":"]),
                self.text(0)
            ),
            3 => self
                .pick(&[
                    "first.g",
                    "last.g",
                    "first.h",
                    "last.h",
                    "eof",
                    "a",
                    "x",
                    "missing(y)",
                    "x in (1, ., 2)",
                    "_n_ = 1",
                    "_n_ > 1",
                    "_n_ = 2",
                    "id = found",
                ])
                .to_owned(),
            4 => format!("not ({})", self.condition(depth - 1)),
            _ => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.pick(&["and", "or"]),
                self.condition(depth - 1)
            ),
        }
    }

    fn simple_number(&mut self, depth: u8) -> String {
        match self.random.u8(0..if depth == 0 { 1 } else { 7 }) {
            6 => self
                .pick(&[
                    "round(#, 0.1)",
                    "round(#, g + 1)",
                    "mod(#, 1.5)",
                    "mod(7, #)",
                    "exp(#)",
                    "log(4 + #)",
                    "(#) ** 2",
                    "month(# * 99)",
                    "hour(# * 9e3)",
                    "mdy(3, 9, 1990 + #)",
                    "((#) in (., .A, -3, -1, 0, 0.5, 2, 3, 4.5))",
                    "geomean(4 + #, 2)",
                ])
                .replace('#', &self.simple_number(depth - 1)),
            4 => format!(
                "{}({}, {})",
                self.pick(&["sum", "min", "max", "n", "nmiss", "coalesce", "mean"]),
                self.simple_number(depth - 1),
                self.simple_number(0)
            ),
            5 if self.random.u8(0..6) == 0 => format!(
                "ifn({}, x, {})",
                self.simple_number(0),
                self.simple_number(0)
            ),
            5 if self.random.bool() => format!(
                "{}({})",
                self.pick(&["abs", "sqrt", "floor", "lag", "dif"]),
                self.simple_number(depth - 1)
            ),
            5 => format!("length({})", self.simple_text(depth - 1)),
            0 => self
                .pick(&[
                    "q",
                    "tmp{g > 2}",
                    "0",
                    "2.5",
                    ".",
                    ".A",
                    "x",
                    "x",
                    "y",
                    "g",
                    "n",
                    "m",
                    "v",
                    "r",
                    "_n_",
                    "first.g",
                ])
                .to_owned(),
            1 => format!("({})", self.simple_condition(depth - 1)),
            _ => format!(
                "({} {} {})",
                self.simple_number(depth - 1),
                self.pick(&["+", "+", "-", "-", "*", "*", "/"]),
                self.simple_number(depth - 1)
            ),
        }
    }

    fn simple_text(&mut self, depth: u8) -> String {
        match self.random.u8(0..6) {
            0 => self
                .pick(&[
                    "u",
                    "lag(s)",
                    "put(x, 5.1)",
                    "substr(s, 2, 3)",
                    "substr(s, 1, 7)",
                    "scan(s, 2)",
                    "substr(s, 9, 4)",
                    "substr(s, 3, 10)",
                    "substr(s, 8, 2)",
                    "cats(x, y, g, s)",
                ])
                .to_owned(),
            _ => self.text(depth),
        }
    }

    fn simple_condition(&mut self, depth: u8) -> String {
        match self.random.u8(0..if depth == 0 { 3 } else { 5 }) {
            0 => format!(
                "{} {} {}",
                self.simple_number(depth),
                self.pick(&["=", "ne", "<", "<=", ">", ">="]),
                self.simple_number(0)
            ),
            1 if self.random.u8(0..3) == 0 => format!(
                "{} {} {}",
                self.simple_text(depth),
                self.pick(&["=", "<", ">=", "=:"]),
                self.simple_text(0)
            ),
            1 => format!(
                "{} {} {}",
                self.pick(&["s", "h", "tag", "w", "u"]),
                self.pick(&["=", "ne"]),
                self.pick(&["'a'", "''", "'ab c'", "'longer than a view'"])
            ),
            2 => self
                .pick(&[
                    "last.h",
                    "eof",
                    "a",
                    "z",
                    "s =: 'ab'",
                    "tag =: 'ab'",
                    "tag =: 'long'",
                    "(x + 1 > 2 or _n_ > 1)",
                    "(2 / x > 1 and _n_ = 1)",
                    "x",
                    "missing(y)",
                    "x in (1, ., 2)",
                ])
                .to_owned(),
            3 => format!("not ({})", self.simple_condition(depth - 1)),
            _ => format!(
                "({} {} {})",
                self.simple_condition(depth - 1),
                self.pick(&["and", "or"]),
                self.simple_condition(depth - 1)
            ),
        }
    }

    fn simple_statement(&mut self, depth: u8) -> String {
        match self.random.u8(0..24) {
            0 => return self.pick(&FLAG_USES).to_owned(),
            1 => {
                return "do i = 1 to 3; m = p{i}; w = cats(m); if m > 0 then output; end;"
                    .to_owned();
            }
            2 => {
                return self
                    .pick(&[
                        "if first.h then r = .; r = max(r, x);",
                        "q = min(y, q);",
                        "q = nmiss(q, x);",
                    ])
                    .to_owned();
            }
            3 | 4 => return self.decision(3),
            _ => {}
        }
        if self.random.u8(0..100) < 2 * self.stateful {
            return match self.random.u8(0..5) {
                0 => format!("u = {};", self.simple_text(1)),
                1 => self
                    .pick(&[
                        "if x > r then r = x;",
                        "if first.g then r = 0; r + x;",
                        "if x = 4.5 and y > 3 then put r= q= u=;",
                    ])
                    .to_owned(),
                _ => format!(
                    "{} {};",
                    self.pick(&["r +", "q +", "r =", "q ="]),
                    self.simple_number(1)
                ),
            };
        }
        match self.random.u8(0..if depth == 0 { 5 } else { 9 }) {
            4 => format!(
                "{} = {};",
                self.pick(&["w", "s", "tag", "long"]),
                self.simple_text(2)
            ),
            5 => format!(
                "do j{depth} = 1 to 3; if p{{j{depth}}} < 0 then {}; {} end;",
                self.pick(&["p{1} = 1", "leave", "continue"]),
                self.simple_statement(depth - 1)
            ),
            0 if self.has_hash => self
                .pick(&[
                    "k = x; if t.find() ne 0 then v = .;",
                    "rc = t.check(key: y);",
                    "if t.find(key: x) = 0;",
                ])
                .to_owned(),
            0..=2 => format!(
                "{} = {};",
                self.pick(&["n", "m", "x"]),
                self.simple_number(2)
            ),
            3 => self
                .pick(&[
                    "w = 'a';",
                    "w = 'too long for w';",
                    "output one;",
                    "if x < 0 then delete;",
                    "if y;",
                ])
                .to_owned(),
            _ => format!(
                "if {} then do; {} end; else do; {} end;",
                self.simple_condition(1),
                self.simple_statement(depth - 1),
                self.simple_statement(depth - 1)
            ),
        }
    }

    /// Nested branches, nearly all of which set the same variables.
    fn decision(&mut self, depth: u8) -> String {
        match self.random.u8(0..if depth == 0 { 2 } else { 7 }) {
            0 if self.random.bool() => self.pick(&[";", "delete;", "m = m + 1;"]).to_owned(),
            0 | 1 => format!(
                "m = {}; long = {};",
                self.simple_number(0),
                self.simple_text(0)
            ),
            _ => format!(
                "if {} then do; {} end; else do; {} end;",
                self.simple_condition(0),
                self.decision(depth - 1),
                self.decision(depth - 1)
            ),
        }
    }

    fn statement(&mut self, depth: u8) -> String {
        if self.random.u8(0..30) == 0 {
            return self.pick(&FLAG_USES).to_owned();
        }
        if self.is_stateful() {
            let target = self.pick(&[
                "r +",
                "r =",
                "q =",
                "z =",
                "y =",
                "tmp{2} =",
                "p{2} =",
                "v =",
                "first.g =",
                "a =",
            ]);
            return match self.random.u8(0..8) {
                0 => format!("u = {};", self.text(1)),
                1 => "if _n_ > 9 then stop;".to_owned(),
                2 if self.has_hash => "k = x; rc = t.replace();".to_owned(),
                _ => format!("{target} {};", self.number(1)),
            };
        }
        match self.random.u8(0..if depth == 0 { 7 } else { 12 }) {
            0 | 1 => format!("{} = {};", self.pick(&["n", "m", "x"]), self.number(2)),
            2 => format!(
                "{} = {};",
                self.pick(&["w", "w", "s", "substr(w, 2, 2)"]),
                self.text(2)
            ),
            3 => self
                .pick(&[
                    "output;",
                    "output one;",
                    "n = lag(x);",
                    "m = lag2(g);",
                    "w = lag(s);",
                    "m = dif(y);",
                    "copy = id;",
                ])
                .to_owned(),
            4 => self
                .pick(&[
                    "put g= x= w=;",
                    "call symputx('seen', x);",
                    "link sub;",
                    "if x < 0 then delete;",
                    "if y;",
                    "call missing(n, w);",
                ])
                .to_owned(),
            5 | 6 if self.has_hash => self
                .pick(&[
                    "k = x; if t.find() ne 0 then call missing(v, found);",
                    "rc = t.find(key: y);",
                    "k = x; if t.find() = 0;",
                    "rc = t.find(key: x); if rc = 0 then m = v;",
                ])
                .to_owned(),
            5 | 6 => format!("p{{3}} = {};", self.number(1)),
            7 | 8 => format!(
                "if {} then do; {} end;",
                self.condition(1),
                self.statement(depth - 1)
            ),
            9 => format!(
                "if {} then do; {} end; else do; {} end;",
                self.condition(1),
                self.statement(depth - 1),
                self.statement(depth - 1)
            ),
            10 => format!(
                "do i{depth} = {}; {} end;",
                self.pick(&[
                    "1 to 2",
                    "3 to 1 by -1 until (n > 1)",
                    "1, 5 to 6",
                    "1 to 3 while (x > 0)"
                ]),
                self.statement(depth - 1)
            ),
            _ => format!(
                "select (h); when ('a') do; {} end; otherwise do; {} end; end;",
                self.statement(depth - 1),
                self.statement(depth - 1)
            ),
        }
    }
}
