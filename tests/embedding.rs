//! The Rust API, as a host uses it. The tests share one interpreter, and so one set of settings.

use std::collections::HashMap;
use std::{fs, thread};

use backedge::{Config, Engine, Error, Exception, Tier};

fn engine() -> Engine {
    let config = Config { threshold: Some(100), ..Config::default() };
    Engine::start(&config).unwrap()
}

fn exception<T: std::fmt::Debug>(result: Result<T, Error>) -> Exception {
    match result {
        Err(Error::Python(exception)) => exception,
        other => panic!("expected an exception, got {other:?}"),
    }
}

#[test]
fn a_called_function_runs_natively_on_any_thread() {
    let engine = engine();
    let source = "def triangle(n):\n  t = 0\n  for i in range(n + 1):\n    t += i\n  return t";
    let script = engine.run_source(source).unwrap();
    let on_a_thread = thread::scope(|scope| scope.spawn(|| script.call::<u64>("triangle", (100_000,))).join());
    assert_eq!(on_a_thread.unwrap().unwrap(), 5_000_050_000);

    let report = engine.report();
    let hot = report.loops.iter().find(|hot| hot.function == "triangle" && hot.line == 3).unwrap();
    assert_eq!(hot.tier, Tier::Jit);
    assert!(hot.entries > 0);
}

#[test]
fn values_convert_both_ways() {
    let script = engine().run_source("def lengths(words, extra): return {w: len(w) + extra for w in words}").unwrap();
    let lengths: HashMap<String, f64> = script.call("lengths", (vec!["é", "abc"], 0.5)).unwrap();
    assert_eq!(lengths, HashMap::from([("é".into(), 1.5), ("abc".into(), 3.5)]));

    assert_eq!(exception(script.call::<u8>("lengths", (vec!["a"], 0))).class, "TypeError");
    assert_eq!(exception(script.call::<u8>("missing", ())).class, "AttributeError");
}

#[test]
fn an_exception_in_a_hot_loop_has_its_traceback() {
    let source = "def countdown(n):\n  while True:\n    n -= 1\n    1 // n";
    let raised = exception(engine().run_source(source).unwrap().call::<u8>("countdown", (50_000,)));
    assert_eq!(raised.class, "ZeroDivisionError");
    assert_eq!(raised.message, "division by zero");
    assert!(raised.traceback.contains("line 4, in countdown"), "{raised}");
}

#[test]
fn only_a_failing_exit_is_an_error() {
    let script = engine().run_source("import sys; done = True; sys.exit(0)").unwrap();
    assert!(script.get::<bool>("done").unwrap());
    let raised = exception(engine().run_source("raise SystemExit(3)"));
    assert_eq!((raised.class.as_str(), raised.message.as_str()), ("SystemExit", "3"));
}

#[test]
fn a_file_runs_as_under_python() {
    let folder = tempfile::TempDir::with_prefix("crème brûlée ").unwrap();
    let main = folder.path().join("main.py");
    fs::write(folder.path().join("neighbour.py"), "\u{feff}SUFFIX = '!'\r\n").unwrap();
    fs::write(&main, b"# coding: latin-1\r\nimport neighbour\r\nword = __name__ + '\xe9' + neighbour.SUFFIX\r\n")
        .unwrap();
    assert_eq!(engine().run_file(&main).unwrap().get::<String>("word").unwrap(), "__main__é!");

    fs::write(&main, "def (").unwrap();
    assert_eq!(exception(engine().run_file(&main)).class, "SyntaxError");
    let missing = exception(engine().run_file(folder.path().join("absent.py")));
    assert!(missing.class == "FileNotFoundError" && missing.message.contains("absent.py"));
}

#[test]
fn python_code_sees_the_hosts_engine_and_a_matching_executable() {
    let script = engine()
        .run_source(
            "import subprocess, sys
builtin = 'backedge._native' in sys.builtin_module_names
child = subprocess.check_output([sys.executable, '-c', 'import sys; print(sys.hexversion)'])
same = int(child) == sys.hexversion",
        )
        .unwrap();
    assert!(script.get::<bool>("builtin").unwrap());
    assert!(script.get::<bool>("same").unwrap());
}

#[test]
fn a_missing_interpreter_is_named() {
    let error = Engine::start_in("/no/such/python", &Config::default()).unwrap_err();
    assert_eq!(error.to_string(), "cannot start CPython: /no/such/python is not a file");
}
