//! Asks everything of some bytes that a command could, and checks what must hold of any answer.
//! The seeded tests and the fuzzers share it.

use std::collections::HashSet;

use offload::image::{Binary, Footprint, Image, ParameterTable, find_kernel, write_syclbin};
use offload::spirv::Module;

/// How many kernels of an input get the costly questions.
const KERNELS: usize = 3;
/// Larger images only test the decompressors' speed.
const LARGEST_IMAGE: u64 = 1 << 20;

/// Any file.
pub fn container(bytes: &[u8]) {
    let Ok(binary) = Binary::from_bytes("input", bytes.to_vec()) else {
        return;
    };
    for error in binary.errors() {
        assert!(error.to_string().contains(" at offset 0x"), "{error}");
    }
    let images = binary
        .images()
        .iter()
        .filter(|image| image.size() < LARGEST_IMAGE);
    images.for_each(|it| image(it));
    let shorts: HashSet<&str> = binary.kernels().iter().map(|it| it.short()).collect();
    assert_eq!(shorts.len(), binary.kernels().len(), "short names repeat");
    for kernel in binary.kernels().iter().take(KERNELS) {
        let found = find_kernel([&binary], kernel.symbol()).unwrap();
        assert_eq!(found.symbol(), kernel.symbol());
        _ = find_kernel([&binary], kernel.name());
    }
}

fn image(image: &Image) {
    if let Ok(code) = image.code() {
        assert_eq!(code.len() as u64, image.size());
    }
    _ = image.arch();
    for set in image.property_sets().unwrap_or_default() {
        set.properties
            .iter()
            .for_each(|property| _ = property.decoded(&set.name));
    }
    if let Ok(footprint) = Footprint::of(image).map(|it| it.shares).as_deref() {
        let shared: u64 = footprint.iter().map(|share| share.size).sum();
        assert!(footprint.is_empty() || shared == image.size());
    }
    for kernel in image.kernels().iter().take(KERNELS) {
        _ = ParameterTable::of(image, kernel).map(|table| table.to_string());
    }
}

/// Property text. Whatever is read must survive being written and read again.
pub fn property(text: &[u8]) {
    let file = syclbin(text, b"");
    container(&file);
    let binary = Binary::from_bytes("input", file).unwrap();
    let Some((image, Ok(written))) = binary
        .images()
        .first()
        .map(|it| (it, write_syclbin(it, &[], b"")))
    else {
        return;
    };
    let again = Binary::from_bytes("written", written)
        .unwrap()
        .intact()
        .unwrap();
    let unknown = |image: &Image| {
        let sets = image
            .property_sets()
            .unwrap()
            .iter()
            .filter(|set| !set.name.starts_with("SYCL/"));
        let properties = sets.flat_map(|set| {
            set.properties
                .iter()
                .map(|it| (set.name.clone(), it.key.clone(), it.value.clone()))
        });
        properties.collect::<Vec<_>>()
    };
    assert_eq!(unknown(image), unknown(&again.images()[0]));
}

/// A SPIR-V module.
pub fn spirv(bytes: &[u8]) {
    let Ok(module) = Module::parse(bytes.to_vec()) else {
        return;
    };
    _ = (module.spec_constants(), module.imports(), module.exports());
    _ = (
        module.specialize(&[(0, &[1, 0, 0, 0])]),
        module.link(&[&module]),
    );
    for entry in module.entry_points().take(KERNELS) {
        let name = &*entry.name;
        _ = (
            module.signature(name),
            module.usage(name),
            module.access(name),
        );
        _ = (module.identity(name), module.slice(&[name]));
    }
}

/// A bare SYCLBIN body of one module.
pub fn syclbin(properties: &[u8], code: &[u8]) -> Vec<u8> {
    let (text_len, code_len) = (properties.len() as u64, code.len() as u64);
    let header = [1 | 1 << 32, 0, text_len, code_len, 0, 0];
    let (module, ir) = ([0, text_len, 1, 0], [0, 0, 0, code_len]);
    let mut file = b"IBYS\x01\0\0\0".to_vec();
    file.extend(
        header
            .iter()
            .chain(&module)
            .chain(&ir)
            .flat_map(|word| word.to_le_bytes()),
    );
    file.extend(properties);
    file.resize(file.len().next_multiple_of(8), 0);
    file.extend(code);
    file
}
