;; What the modules of the tests share. A call that fails exits with its error number.
;;
;; memory:  0 a vector │ 8 a result │ 12 another │ 64 pointers │ 1024 strings │ 32768 a buffer

(import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_prestat_dir_name" (func $dir_name (param i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_prestat_get" (func $prestat (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_readdir" (func $readdir (param i32 i32 i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "path_open"
  (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
(import "wasi_snapshot_preview1" "sock_accept" (func $accept (param i32 i32 i32) (result i32)))

(memory (export "memory") 1)

(func $check (param $error i32)
  (if (local.get $error) (then (call $exit (local.get $error)))))

(func $put (param $fd i32) (param $at i32) (param $length i32)
  (i32.store (i32.const 0) (local.get $at))
  (i32.store (i32.const 4) (local.get $length))
  (call $check (call $write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8))))

(func $copy (param $from i32) (param $to i32)
  (loop $more
    (i32.store (i32.const 0) (i32.const 32768))
    (i32.store (i32.const 4) (i32.const 32768))
    (call $check (call $read (local.get $from) (i32.const 0) (i32.const 1) (i32.const 8)))
    (if (i32.load (i32.const 8))
      (then
        (call $put (local.get $to) (i32.const 32768) (i32.load (i32.const 8)))
        (br $more)))))

;; Leaves the size of the strings at 12.
(func $load_args
  (call $check (call $args_sizes (i32.const 8) (i32.const 12)))
  (call $check (call $args_get (i32.const 64) (i32.const 1024))))

(func $print_args
  (call $load_args)
  (call $put (i32.const 1) (i32.const 1024) (i32.load (i32.const 12))))

(func $print_environment
  (call $check (call $environ_sizes (i32.const 8) (i32.const 12)))
  (call $check (call $environ_get (i32.const 64) (i32.const 1024)))
  (call $put (i32.const 1) (i32.const 1024) (i32.load (i32.const 12))))

;; Opens the module's only argument, from the first preopened directory.
(func $open (param $flags i32) (param $rights i64) (result i32)
  (call $load_args)
  (call $check (call $path_open (i32.const 3) (i32.const 1) (i32.load (i32.const 68))
    (i32.sub (i32.add (i32.const 1023) (i32.load (i32.const 12))) (i32.load (i32.const 68)))
    (local.get $flags) (local.get $rights) (i64.const 0) (i32.const 0) (i32.const 8)))
  (i32.load (i32.const 8)))

(func $cat (call $copy (call $open (i32.const 0) (i64.const 2)) (i32.const 1)))

(func $save_input (call $copy (i32.const 0) (call $open (i32.const 9) (i64.const 64))))

(func $sleep (param $nanoseconds i64)
  (i32.store (i32.const 80) (i32.const 1))
  (i64.store (i32.const 88) (local.get $nanoseconds))
  (call $check (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 8))))
