use std::path::Path;

use super::*;

fn report(programs: &[&str]) -> Report {
    let mut checker = Checker::default();
    programs
        .iter()
        .enumerate()
        .for_each(|(number, text)| checker.add(&format!("{number}.sas"), text.as_bytes()));
    checker.finish()
}

fn found(program: &str) -> Vec<String> {
    report(&[program])
        .findings
        .iter()
        .map(|finding| format!("{:?} {}", finding.category, finding.name))
        .collect()
}

#[test]
fn a_supported_program_has_no_findings() {
    let program = r#"
        options nomprint obs=10; libname out "&dir";
        %* it's a comment;
        %macro load(name, options);
            %let quote = %str(%');
            %if %sysfunc(exist(&name)) %then %do;
                data out.t_&name(keep=a); set &name(obs=1) %extra_tables; array own(2); own(1) = lag2(f&i(a));
                    if a in (1) then put a best&width.. b date9.; else call symputx('n', put(a, yesno.)); h.add(); run;
                proc sort data=&name &options nodupkey; by a; run;
            %end;
        %mend;
        %macro extra_tables; %mend;
        proc format; value yesno 1 = 'yes'; run;
        proc sql; connect to postgres as pg (server=db); connect using out; quit;
        data; input x; datalines;
        it's proc iml
        ;"#;
    assert_eq!(found(program), [""; 0]);
}

#[test]
fn each_kind_of_gap_is_found() {
    let program = r#"
        proc iml; x = inv(y); quit;
        proc sgplot; run;
        signon; options nosuch; libname db meta user=me;
        %absent(1) %window w; title "%sysfunc(nofunc1(1))";
        data a; infile f sharebuffers; x = nofunc2(input(y, noinf5.)); if x then call noroutine(x); format x nofmt.; run;
        data a; x = (1; run;
        proc sort data=a wrong; run;
        proc sql; connect to nosuch; quit;
        proc print; nostatement a; run;
        proc cas; table.fetch / table='t' noparameter=1; deepLearn.dlTrain result=r / x=1; r.x = 1; quit;"#;
    let expected = [
        "Procedure PROC IML",
        "Statement NOSTATEMENT in PROC PRINT",
        "Statement SIGNON",
        "Option WRONG is not an option of PROC SORT",
        "Option the option SHAREBUFFERS of INFILE",
        "Option the system option NOSUCH",
        "Engine CONNECT TO NOSUCH",
        "Engine LIBNAME META",
        "Action deeplearn.dltrain",
        "Action the parameter noparameter of table.fetch",
        "Function NOFUNC1",
        "Function NOFUNC2",
        "Routine NOROUTINE",
        "Format NOFMT",
        "Informat NOINF",
        "Macro %ABSENT",
        "Macro %WINDOW",
        "Syntax Syntax error: expected \")\", but found the end of the statement",
        "Output PROC SGPLOT",
    ];
    assert_eq!(found(program), expected);
}

#[test]
fn findings_have_places_and_counts() {
    let report = report(&[
        "proc iml;\nquit;\n  proc iml; %shared",
        "%macro shared; %mend; proc sgplot;",
    ]);
    let text = "Procedures that caslet lacks\n  PROC IML: 2 uses in 1 file\n    0.sas:1:6\n    and 1 more\n";
    assert!(report.text(1).starts_with(text), "{}", report.text(1));
    let json: serde_json::Value = serde_json::from_str(&report.json()).unwrap();
    assert_eq!(
        (&json["files"], &json["blocked_files"]),
        (&2.into(), &1.into())
    );
    assert_eq!(
        json["findings"][0]["places"][1],
        serde_json::json!({"file": "0.sas", "line": 3, "column": 8})
    );
}

#[test]
fn what_is_found_in_a_test_program_is_an_error_when_it_runs() {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs");
    let areas = programs.read_dir().unwrap().flatten();
    let files = areas.flat_map(|area| area.path().read_dir().into_iter().flatten().flatten());
    let mut checker = Checker::default();
    for path in files.map(|file| file.path()) {
        if path.extension().is_some_and(|extension| extension == "sas") {
            checker.add(path.to_str().unwrap(), &std::fs::read(&path).unwrap());
        }
    }
    let mut false_alarms = Vec::new();
    let findings = checker.finish().findings;
    assert!(!findings.is_empty());
    // A graph is only a warning, and the programs' autocall macros are not among these files.
    let is_error = |it: &&Finding| !matches!(it.category, Category::Output | Category::Macro);
    for finding in findings.iter().filter(is_error) {
        for Place { file, line, .. } in &finding.places {
            let log = std::fs::read(Path::new(file).with_extension("log")).unwrap_or_default();
            if !String::from_utf8_lossy(&log).contains(&format!(".sas:{line}:")) {
                false_alarms.push(format!("{file}:{line}: {}", finding.name));
            }
        }
    }
    assert_eq!(false_alarms, [""; 0]);
}

#[test]
fn any_text_is_checked_to_its_end() {
    let pieces: Vec<&str> = "%macro|%mend|%if|%then|%do|%str(|%*|%m(|%|&|&x|.|(|)|'|\"|/*|*/|;|;|;|\n| |data |proc |sql |cas |format |value |source |\
        cards|run|put |when |libname |connect |options |x|=|/|,|$|é"
        .split('|')
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let text: String = (0..random.usize(..25))
            .map(|_| *random.choice(&pieces).unwrap())
            .collect();
        assert_eq!(report(&[&text]).files, 1);
    }
}

#[test]
fn the_reference_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference");
    for (name, text) in reference::pages() {
        if std::env::var_os("CASLET_ACCEPT").is_some() {
            std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(folder.join(name), &text))
                .unwrap();
        }
        let stored = std::fs::read_to_string(folder.join(name)).unwrap_or_default();
        assert!(
            stored == text,
            "docs/reference/{name} is out of date: run this test with CASLET_ACCEPT=1"
        );
    }
}
