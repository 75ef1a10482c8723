deltatune_module(
  text
  SOURCES added_tokens.cpp bpe.cpp byte_level.cpp definition.cpp outline.cpp splitter.cpp tokenizer.cpp unicode.cpp
  USES dt_support PkgConfig::pcre2 PkgConfig::utf8proc)
