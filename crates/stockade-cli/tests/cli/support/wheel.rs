//! A Python package for tests to install.

use super::World;

impl World {
    /// Writes the wheel of `greet` 1, whose one module prints `hello`.
    pub fn write_wheel(&self, path: &str) {
        self.write("greet.py", "print('hello')");
        self.write(
            "greet-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
        );
        self.write(
            "greet-1.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        );
        self.write("greet-1.dist-info/RECORD", "");
        self.host(&format!(
            "python3 -m zipfile -c {path} greet*; rm -r greet*"
        ));
    }
}
