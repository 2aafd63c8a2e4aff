use super::*;

#[test]
fn an_ordinary_process_is_in_no_container() {
    // SAFETY: the call has no arguments, and cannot fail.
    let process = unsafe { GetCurrentProcess() };
    assert!(!is_contained(process, &Sid::of_caller().unwrap()).unwrap());
}
