"""Makes a directory of packed packages into one that npm can use as a registry at some address."""

import json
import pathlib
import shutil
import sys
import tarfile

packed, registry, address = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3]
for archive in packed.glob("*.tgz"):
    with tarfile.open(archive) as files:
        manifest = json.loads(files.extractfile("package/package.json").read())
    shutil.copy(archive, registry)
    name, version = manifest["name"], manifest["version"]
    manifest["dist"] = {"tarball": f"{address}/{archive.name}"}
    document = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}
    (registry / name.replace("/", "%2f")).write_text(json.dumps(document))
