//! The examples at the end of each command's help.

use clap::Command;

/// Each command, with a purpose and a command line for each example.
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    (
        "run",
        &[
            ("Run a program", "caslet run job.sas"),
            (
                "With a library, and the results as a page",
                "caslet run job.sas --lib sales=data --html job.html",
            ),
            (
                "A program that SAS saved on Windows",
                "caslet run job.sas --encoding wlatin1",
            ),
            ("Type statements at a prompt", "caslet run"),
        ],
    ),
    (
        "check",
        &[
            ("Survey a folder of programs", "caslet check jobs"),
            (
                "With every place, for a script",
                "caslet check job.sas --json",
            ),
        ],
    ),
    (
        "convert",
        &[
            ("One file", "caslet convert sales.sas7bdat sales.parquet"),
            (
                "A folder, into a lake",
                "caslet convert data s3://bucket/lake --to delta",
            ),
            (
                "Some rows and columns",
                "caslet convert sales.sas7bdat big.xlsx --columns id,amount --where 'amount > 100'",
            ),
        ],
    ),
    (
        "show",
        &[
            (
                "Columns, row count and five rows",
                "caslet show sales.sas7bdat -n 5",
            ),
            (
                "One sheet of a workbook",
                "caslet show book.xlsx --sheet Totals",
            ),
        ],
    ),
    (
        "serve",
        &[
            ("For this machine only", "caslet serve"),
            (
                "With tables that outlive it, on two workers",
                "caslet serve --data store --workers 2",
            ),
        ],
    ),
    (
        "worker",
        &[(
            "Join a server",
            "caslet worker --join https://cas.example.com:8777",
        )],
    ),
    (
        "agent",
        &[(
            "Offer a database",
            "caslet agent --join https://cas.example.com:8777 --name plant --dsn orders=postgres://localhost/orders",
        )],
    ),
    (
        "user",
        &[
            ("Add a user", "caslet user add ana --data store"),
            ("List the users", "caslet user list --data store"),
        ],
    ),
    (
        "completions",
        &[
            (
                "Bash",
                "caslet completions bash > ~/.local/share/bash-completion/completions/caslet",
            ),
            (
                "Zsh, into a folder on $fpath",
                "caslet completions zsh > ~/.zfunc/_caslet",
            ),
            (
                "Fish",
                "caslet completions fish > ~/.config/fish/completions/caslet.fish",
            ),
            ("PowerShell", "caslet completions powershell >> $PROFILE"),
        ],
    ),
];

/// The program's own help gets the first example of each of the first commands.
pub fn added_to(program: Command) -> Command {
    let heading = *program.get_styles().get_header();
    let section = |examples: &[(&str, &str)]| {
        let lines = examples
            .iter()
            .map(|(purpose, line)| format!("\n  # {purpose}\n  {line}"));
        format!("{heading}Examples:{heading:#}{}", lines.collect::<String>())
    };
    let first: Vec<_> = EXAMPLES[..4]
        .iter()
        .map(|(_, examples)| examples[0])
        .collect();
    EXAMPLES.iter().fold(
        program.after_help(section(&first)),
        |program, (name, examples)| {
            program.mut_subcommand(name, |command| command.after_help(section(examples)))
        },
    )
}
