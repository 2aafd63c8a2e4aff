;; The probe program, as a guest. It takes the same pairs of a verb and a subject, knows a verb by
;; its first letter, and answers in the same words.
;;
;; memory:  0 a vector │ 8 a result │ 12 another │ 16 answers │ 64 pointers │ 1024 a buffer │ 2048 strings
(module
  (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $count (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_filestat_set_times"
    (func $stamp (param i32 i32 i32 i32 i64 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open"
    (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_unlink_file" (func $delete (param i32 i32 i32) (result i32)))

  (memory (export "memory") 1)
  (data (i32.const 16) "ready\ndid\nrefused by the runtime\n")

  (func $vector (param $at i32) (param $length i32) (result i32)
    (i32.store (i32.const 0) (local.get $at))
    (i32.store (i32.const 4) (local.get $length))
    (i32.const 0))

  (func $put (param $fd i32) (param $at i32) (param $length i32) (result i32)
    (call $write (local.get $fd) (call $vector (local.get $at) (local.get $length))
      (i32.const 1) (i32.const 12)))

  (func $length (param $text i32) (result i32) (local $length i32)
    (loop $more
      (if (i32.load8_u (i32.add (local.get $text) (local.get $length)))
        (then (local.set $length (i32.add (local.get $length) (i32.const 1))) (br $more))))
    (local.get $length))

  (func $number (param $text i32) (result i32) (local $number i32)
    (loop $more
      (if (i32.load8_u (local.get $text))
        (then
          (local.set $number (i32.add (i32.mul (local.get $number) (i32.const 10))
            (i32.sub (i32.load8_u (local.get $text)) (i32.const 48))))
          (local.set $text (i32.add (local.get $text) (i32.const 1)))
          (br $more))))
    (local.get $number))

  ;; A descriptor, or -1, which no call accepts.
  (func $file (param $path i32) (param $flags i32) (param $rights i64) (result i32)
    (if (result i32)
      (call $open (i32.const 3) (i32.const 1) (local.get $path) (call $length (local.get $path))
        (local.get $flags) (local.get $rights) (i64.const 0) (i32.const 0) (i32.const 8))
      (then (i32.const -1))
      (else (i32.load (i32.const 8)))))

  ;; Zero if it did the thing.
  (func $attempt (param $verb i32) (param $subject i32) (result i32) (local $left i32)
    (if (i32.eq (local.get $verb) (i32.const 114 (; read ;)))
      (then (return (call $read (call $file (local.get $subject) (i32.const 0) (i64.const 2))
        (call $vector (i32.const 1024) (i32.const 64)) (i32.const 1) (i32.const 12)))))
    (if (i32.eq (local.get $verb) (i32.const 119 (; write ;)))
      (then (return (call $put (call $file (local.get $subject) (i32.const 0) (i64.const 64))
        (i32.const 16) (i32.const 1)))))
    (if (i32.eq (local.get $verb) (i32.const 99 (; create ;)))
      (then (return (i32.lt_s (call $file (local.get $subject) (i32.const 1) (i64.const 64))
        (i32.const 0)))))
    (if (i32.eq (local.get $verb) (i32.const 116 (; truncate ;)))
      (then (return (i32.lt_s (call $file (local.get $subject) (i32.const 8) (i64.const 64))
        (i32.const 0)))))
    (if (i32.eq (local.get $verb) (i32.const 100 (; delete ;)))
      (then (return (call $delete (i32.const 3) (local.get $subject)
        (call $length (local.get $subject))))))
    (if (i32.eq (local.get $verb) (i32.const 115 (; stamp ;)))
      (then (return (call $stamp (i32.const 3) (i32.const 1) (local.get $subject)
        (call $length (local.get $subject)) (i64.const 0) (i64.const 0) (i32.const 10)))))
    (local.set $left (call $number (local.get $subject)))
    (if (i32.eq (local.get $verb) (i32.const 97 (; allocate ;)))
      (then (return (i32.lt_s (memory.grow (i32.mul (local.get $left) (i32.const 16)))
        (i32.const 0)))))
    ;; burn
    (loop $more (br_if $more (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (i32.const 0))

  (func (export "_start") (local $next i32) (local $end i32)
    (drop (call $count (i32.const 8) (i32.const 12)))
    (local.set $end (i32.add (i32.const 64) (i32.mul (i32.load (i32.const 8)) (i32.const 4))))
    (drop (call $args (i32.const 64) (i32.const 2048)))
    (drop (call $put (i32.const 1) (i32.const 16) (i32.const 6)))
    (local.set $next (i32.const 68))
    (loop $more
      (if (i32.lt_u (local.get $next) (local.get $end))
        (then
          (if (call $attempt (i32.load8_u (i32.load (local.get $next)))
                (i32.load offset=4 (local.get $next)))
            (then (drop (call $put (i32.const 1) (i32.const 26) (i32.const 23))))
            (else (drop (call $put (i32.const 1) (i32.const 22) (i32.const 4)))))
          (local.set $next (i32.add (local.get $next) (i32.const 8)))
          (br $more))))))
